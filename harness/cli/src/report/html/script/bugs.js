// The list of bugs, each with the tests that name it.

const bugName = ({ name, url }) => (url ? element("a", { href: url, rel: "noreferrer" }, name) : name);

// For each bug, the machines that name it for each test, and the tally of those results.
function bugUses() {
  const uses = bugs.map((bug) => ({ bug, rows: new Map(), machines: new Set(), tally: new Tally() }));
  for (const row of everyRow) {
    for (const machine of everyMachine) {
      for (const use of detailAt(row, machine).bugs.map((bug) => uses[bug])) {
        if (!use.rows.has(row)) use.rows.set(row, []);
        use.rows.get(row).push(machine);
        use.machines.add(machines[machine].name);
        use.tally.add(row, machine);
      }
    }
  }
  return uses.sort((a, b) => b.rows.size - a.rows.size);
}

function drawBugs() {
  const testLine = ([row, among]) => {
    const [worst] = worstFirst(row, among);
    return element("li", {}, mark(statusAt(row, worst)), " ", link(openedTest(row, worst), fullName(row)));
  };
  const line = ({ bug, rows, machines: names, tally }) => [
    bugName(bug),
    disclosure(count(rows.size, "test"), () => filled(styled("ul", "names"), [...rows].map(testLine))),
    `${count(tally.total, "result")}: ${tally}`,
    names.size > 1 && names.size === machines.length ? "every machine" : firstFew([...names], 4),
    link({ ...ALL_TESTS, without: [], bug: bug.name }, "Filter by it"),
  ];
  byId("bugs").replaceChildren(bugs.length
    ? listing(["Bug", "Tests", "Results", "Machines", ""], bugUses().map(line))
    : styled("p", "empty", "No test names a bug."));
}
