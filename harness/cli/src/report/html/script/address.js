// Keeps all that the page shows in its address, so that links, reloading and Back work.
//
// A control only changes the address, and the page is then drawn from that. Tests, machines, bugs
// and runs go by their names, so a link also fits a later report of the same suite.

const FIELDS = ["tab", "view", "q", "machine", "bug", "sort", "page", "run", "zoom", "binary", "test", "on"];

// Each field's text, or `null`. `without` lists the machines that are left out.
function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  return { ...Object.fromEntries(FIELDS.map((name) => [name, fields.get(name)])), without: fields.getAll("without") };
}

// The present address with these changes.
function addressWith(changes) {
  const fields = new URLSearchParams();
  for (const [name, value] of Object.entries({ ...readAddress(), ...changes })) {
    for (const one of [value ?? []].flat()) fields.append(name, one);
  }
  return `#${fields}`;
}

const go = (changes) => location.assign(addressWith(changes));
// Like `go`, but adds no step to the browser's history.
const goInPlace = (changes) => location.replace(addressWith(changes));
const link = (changes, ...children) => element("a", { href: addressWith(changes) }, ...children);

// Changes that several controls make.
const CLOSED_TEST = { binary: null, test: null, on: null };
const ALL_TESTS = { ...CLOSED_TEST, tab: null, view: "all", q: null, machine: null, bug: null, page: null };
const openedTest = (row, machine) => ({ binary: tests[row][0], test: tests[row][1], on: machines[machine]?.name });

function leaveOut(names, isLeftOut) {
  const others = readAddress().without.filter((name) => !names.includes(name));
  go({ without: isLeftOut ? [...others, ...names] : others, machine: null, page: null });
}
