// The list of machines, where any of them can be left out of the table of tests.

const machineBoxes = machines.map(({ name }) =>
  element("input", { type: "checkbox", ariaLabel: `Show ${name}`, onchange: ({ target }) => leaveOut([name], !target.checked) }));

function drawMachines(address) {
  const focused = document.activeElement;
  const line = ({ name, facts, sickness }, machine) => {
    const tally = Tally.of(everyRow, [machine]);
    machineBoxes[machine].checked = !address.without.includes(name);
    return [
      machineBoxes[machine],
      [link({ ...ALL_TESTS, machine: name }, name), sickness && styled("b", "is-sick", " sick")],
      `${count(tally.total, "result")} from ${count(runs.filter((run) => run.machine === machine).length, "run")}: ${tally}`,
      element("small", {}, facts.join(", ")),
    ];
  };
  byId("machines").replaceChildren(listing(["Shown", "Machine", "Results", "Facts"], machines.map(line)));
  if (machineBoxes.includes(focused)) focused.focus();
}
