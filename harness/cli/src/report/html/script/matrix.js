// One page of the table of tests by machines.

// With more machines than this, their names are turned on their side.
const MOST_LEVEL_NAMES = 5;
const shownMeasures = MEASURES.filter(isMeasured);

// The table is one stop for the Tab key, and the arrow keys move inside it.
const quietLink = (changes, ...children) => Object.assign(link(changes, ...children), { tabIndex: -1 });

function setUpMatrix() {
  byId("legend").append(...wholeTally.parts.map(({ status }) => element("span", {}, mark(status), " ", status.phrase)));
}

function drawMatrix(address, selection) {
  const [matrix, first] = [byId("matrix"), selection.startOf(address.page)];
  const rows = selection.rows.slice(first, first + PAGE_LENGTH);
  matrix.classList.toggle("wide", selection.machines.length > MOST_LEVEL_NAMES);
  matrix.tHead.replaceChildren(titleRow(address, selection));
  matrix.tBodies[0].replaceChildren(...(rows.length ? rows.map((row) => testRow(row, selection)) : [emptyRow(selection)]));
  matrix.querySelector("tbody a")?.setAttribute("tabindex", 0);

  const total = count(selection.rows.length, "test");
  byId("range").textContent = rows.length ? `${number(first + 1)} to ${number(first + rows.length)} of ${total}` : total;
  for (const [id, place] of [["previous", first - PAGE_LENGTH], ["next", first + PAGE_LENGTH]]) {
    byId(id).disabled = !(place in selection.rows);
    byId(id).onclick = () => go({ page: pageOf(place) });
  }
}

function titleRow(address, selection) {
  const title = (properties, ...children) => element("th", { scope: "col", ...properties }, ...children);
  const machineTitle = ({ name, hardware, sickness }) =>
    title({ className: sickness ? "machine is-sick" : "machine", title: `${name}: ${hardware}` }, element("span", {}, name));
  const measureTitle = ({ field, title: text, order }) =>
    title({ className: "measure", title: order, ariaSort: address.sort === field ? "descending" : null },
      quietLink({ ...CLOSED_TEST, sort: field, page: null }, text));
  const names = selection.machines.map((machine) => machineTitle(machines[machine]));
  return element("tr", {}, title({}, "Test and why"), ...names, ...shownMeasures.map(measureTitle));
}

function why(row, machine) {
  if (!hasReason(row, machine)) return null;
  const detail = detailAt(row, machine);
  const lead = machines.length > 1 ? resultWords(row, machine) : statusAt(row, machine).phrase;
  const bugLinks = detail.bugs.flatMap((bug) => [quietLink({ ...ALL_TESTS, bug: bugs[bug].name }, bugs[bug].name), " "]);
  return styled("div", "why", styled("span", "dim", `${lead}: `), ...bugLinks, gistOf(detail));
}

function testRow(row, selection) {
  const [[binary, name], telling] = [tests[row], selection.mostTelling(row)];
  const opener = quietLink(openedTest(row, telling), element("small", {}, binary), " ", name);
  opener.className = "name";
  const measured = shownMeasures.map(({ field, title, format }) => {
    const greatest = selection.greatest(field, row);
    return { title, machine: greatest?.machine, text: greatest && format(greatest.value) };
  });
  // A narrow window has no room for a column for each machine, and shows this instead.
  const brief = styled("div", "brief bar dim",
    ...Tally.of([row], selection.machines).parts.map(({ status, results }) =>
      element("span", {}, mark(status), " ", machines.length > 1 ? `${number(results)} ${status.words}` : status.phrase)),
    ...measured.filter(({ text }) => text).map(({ title, text }) => element("span", {}, `${title} ${text}`)));
  const cell = (machine) => {
    const [opener, label] = [quietLink(openedTest(row, machine), mark(statusAt(row, machine))), resultWords(row, machine)];
    return styled("td", "cell", Object.assign(opener, { title: label, ariaLabel: label }));
  };
  const made = element("tr", { id: `row-${row}` },
    element("th", { scope: "row" }, opener, why(row, telling), brief),
    ...selection.machines.map(cell),
    ...measured.map(({ text, machine }) => styled("td", "measure", text && quietLink(openedTest(row, machine), text))));
  // Someone who has just selected a name wants to copy it.
  made.onclick = ({ target }) => target.closest("a") || String(getSelection()) || opener.click();
  return made;
}

function emptyRow(selection) {
  const elsewhere = selection.rowsIn(viewCalled("all")).length;
  const wayOut = elsewhere
    ? link({ ...CLOSED_TEST, view: "all" }, `Show the ${count(elsewhere, "test")} in other views`)
    : link({ ...ALL_TESTS, without: [] }, "Clear the filters");
  const text = elsewhere ? `No test matches in “${selection.view.title}”. ` : "No test matches. ";
  const colSpan = 1 + selection.machines.length + shownMeasures.length;
  return element("tr", {}, element("td", { className: "empty", colSpan }, text, tests.length > 0 && wayOut));
}
