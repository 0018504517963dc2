// The verdict, the totals, the tabs, and whatever is wrong besides tests.

const MOST_REMARKS = 3;
const TABS = [
  { id: "tests", title: "Tests", length: tests.length },
  { id: "runs", title: "Runs", length: runs.length },
  { id: "bugs", title: "Bugs", length: bugs.length },
  { id: "machines", title: "Machines", length: machines.length },
];
const tabOf = (address) => TABS.find(({ id }) => id === address.tab) ?? TABS[0];

// Each cause of sickness once, with the names of the machines that have it.
const sicknesses = [...Map.groupBy(machines.filter(({ sickness }) => sickness), ({ sickness }) => sickness)]
  .map(([text, alike]) => ({ text, names: alike.map(({ name }) => name), button: element("button", {}) }));

const remark = (className, title, ...said) => styled("p", `remark ${className}`, element("b", {}, title, ": "), ...said);

function setUpHeader() {
  document.title = `gpugate: ${summary.verdict}`;
  byId("verdict").textContent = summary.verdict;
  byId("verdict").className = { green: "good", red: "bad" }[summary.status] ?? "warn";
  const place = machines.length === 1 ? machines[0].name : count(machines.length, "machine");
  const results = wholeTally.total ? `, with ${count(wholeTally.total, "result")}: ${wholeTally}` : "";
  byId("totals").append(element("b", {}, `${count(tests.length, "test")} on ${place}`), results, summary.lack_of_gpu_tests);
  for (const tab of TABS) {
    tab.link = byId("tabs").appendChild(element("a", {}, tab.title, " ", styled("span", "dim", number(tab.length))));
  }
  for (const { text, names, button } of sicknesses) {
    const title = `Sick machine${names.length > 1 ? "s" : ""} ${names.join(", ")}`;
    byId("remarks").append(remark("sickness", title, text, " ", machines.length > names.length && button));
  }
  for (const [className, title, all] of [["problem", "Problem", summary.problems], ["note", "Note", summary.caveats]]) {
    const made = all.map((said) => remark(className, title, said));
    const rest = made.length > MOST_REMARKS + 1 ? made.splice(MOST_REMARKS) : [];
    if (rest.length) made.push(disclosure(count(rest.length, `more ${className}`), () => filled(element("div", {}), rest)));
    byId("remarks").append(...made);
  }
}

function drawHeader(address) {
  for (const tab of TABS) {
    const isCurrent = tab === tabOf(address);
    tab.link.href = addressWith({ ...CLOSED_TEST, tab: tab === TABS[0] ? null : tab.id });
    tab.link.ariaCurrent = isCurrent ? "page" : null;
    byId(tab.id).hidden = !isCurrent;
  }
  for (const { names, button } of sicknesses) {
    const isLeftOut = names.every((name) => address.without.includes(name));
    button.textContent = isLeftOut ? "Put back" : "Leave out";
    button.onclick = () => leaveOut(names, !isLeftOut);
  }
}
