// The report's data. A test is known by its row, and a machine by its index.

const { summary, tests, details, bugs, machines, nowhere, runs, topics } = JSON.parse(byId("data").textContent);
const everyRow = tests.map((_, row) => row);
const everyMachine = machines.map((_, machine) => machine);
const ranNowhere = new Set(nowhere);

const detailAt = (row, machine) => details[machines[machine].cells.detail[row]];
// As much of a result's message as a row has room for.
const gistOf = ({ gist, message }) => (gist ?? message).slice(0, 600);
const fullName = (row) => tests[row].join(" ");
const machineNamed = (name) => machines.findIndex((machine) => machine.name === name);
const rowNamed = (binary, name) => tests.findIndex((test) => test[0] === binary && test[1] === name);

// What can be measured of a result. `field` names its list in a machine's cells.
const MEASURES = [
  { field: "time", title: "Time", order: "Slowest first", format: duration },
  { field: "memory", title: "Peak memory", order: "Most memory first", format: size },
  { field: "launches", title: "Launches", order: "Most launches first", format: number },
];
const isMeasured = ({ field }) => machines.some(({ cells }) => cells[field].length > 0);

// `null` if it was not measured, which is not the same as zero.
const measureAt = (field, row, machine) => machines[machine].cells[field][row] ?? null;
