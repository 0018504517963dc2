// The dialog that shows one test's result on one machine.

let openRow = -1;

function setUpResult() {
  const dialog = byId("test");
  const close = () => go(CLOSED_TEST);
  byId("close").onclick = close;
  dialog.onmousedown = ({ target }) => void (target === dialog && close());
  // The browser closes it on Escape, and the address has to follow.
  dialog.onclose = () => dialog.open || readAddress().test === null || close();
  byId("test-machine").onchange = ({ target }) => goInPlace({ on: target.value });
}

function drawResult(address, selection) {
  const dialog = byId("test");
  if (address.test === null) {
    dialog.close();
    byId(`row-${openRow}`)?.querySelector("a").focus();
    openRow = -1;
    return;
  }
  const row = (openRow = rowNamed(address.binary, address.test));
  const machine = address.on === null && row >= 0 ? selection.mostTelling(row) : machineNamed(address.on);
  byId("test-name").replaceChildren(element("small", {}, address.binary), " ", address.test);
  drawSteps(row, selection);
  drawMachineChoice(row, machine);
  const lacking = (what) => element("p", {}, `This report has no ${what}. The link may be to another report.`);
  if (row < 0) byId("test-result").replaceChildren(lacking("test of this name"));
  else if (machine < 0) byId("test-result").replaceChildren(lacking(`machine called ${address.on}`), everyResult(row));
  else byId("test-result").replaceChildren(oneResult(row, machine), ...(machines.length > 1 ? [everyResult(row)] : []));
  if (!dialog.open) dialog.showModal();
  if (document.activeElement !== byId("test-machine")) byId("test-result").focus();
  byId("test-result").scrollTop = 0;
}

function drawSteps(row, selection) {
  const place = selection.rows.indexOf(row);
  for (const [id, next] of [["previous-test", place - 1], ["next-test", place + 1]]) {
    byId(id).disabled = place < 0 || !(next in selection.rows);
    byId(id).onclick = () => goInPlace({ ...openedTest(selection.rows[next]), page: pageOf(next) });
  }
}

function drawMachineChoice(row, chosen) {
  const option = (machine) => element("option", { value: machines[machine].name }, resultWords(row, machine));
  byId("test-machine").replaceChildren(...(row < 0 ? [] : worstFirst(row, everyMachine).map(option)));
  byId("test-machine").value = machines[chosen]?.name ?? "";
  byId("test-machine").hidden = row < 0;
  byId("test-mark").replaceChildren(row < 0 || chosen < 0 ? "" : mark(statusAt(row, chosen)));
}

function oneResult(row, machine) {
  const { message, rule, output, bugs: named } = detailAt(row, machine);
  const fact = (title, ...children) => element("span", {}, styled("span", "dim", title, " "), ...children);
  const measured = [...MEASURES, { field: "wait", title: "Waited", format: duration }].flatMap(({ field, title, format }) => {
    const value = measureAt(field, row, machine);
    return value === null ? [] : [fact(title, format(value))];
  });
  const bugLine = (bug) =>
    element("p", {}, fact("Bug", bugName(bugs[bug])), " (", link({ ...ALL_TESTS, bug: bugs[bug].name }, "its tests"), ")");
  return element("section", { id: "one-result" },
    styled("p", "bar facts", ...measured),
    message ? element("pre", {}, message) : null,
    ...named.map(bugLine),
    rule ? element("p", {}, fact("Rule", rule)) : null,
    ...(output ? [element("h3", {}, "Output"), element("pre", {}, output)] : []));
}

// The machines, grouped by what became of the test on them.
function everyResult(row) {
  const likeness = (machine) => `${statusAt(row, machine).id} ${gistOf(detailAt(row, machine))}`;
  const group = (alike) => {
    const status = statusAt(row, alike[0]);
    const names = alike.flatMap((machine) => [", ", link(openedTest(row, machine), machines[machine].name)]).slice(1);
    return styled("p", "group", mark(status), ` ${status.phrase} on `, ...names, styled("span", "why dim", gistOf(detailAt(row, alike[0]))));
  };
  const groups = Map.groupBy(worstFirst(row, everyMachine), likeness).values();
  return element("section", { id: "every-result" }, element("h3", {}, "On every machine"), ...[...groups].map(group));
}
