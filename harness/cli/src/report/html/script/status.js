// How each status looks, and how urgent it is.

// The most urgent first. A test's own failure comes before anything that its run or machine did to it.
const LOOKS = {
  fail: { symbol: "✗", tone: "bad" },
  unexpected_pass: { symbol: "!", tone: "bad" },
  refused: { symbol: "r", tone: "bad" },
  never_started: { symbol: "∅", tone: "lost" },
  missing: { symbol: "?", tone: "lost" },
  machine_failure: { symbol: "m", tone: "sick" },
  skip_not_needed: { symbol: "+", tone: "warn" },
  flaky: { symbol: "~", tone: "warn" },
  xfail: { symbol: "xf", tone: "warn" },
  skip: { symbol: "–", tone: "" },
  ignored: { symbol: "i", tone: "" },
  not_run: { symbol: "·", tone: "" },
  pass: { symbol: "✓", tone: "good" },
  absent: { symbol: "", tone: "" },
};

// A set of statuses is a number with a bit for each. A more urgent status has a higher bit, so
// the greater of two sets is the worse one.
const bitOf = (id) => 1 << Object.keys(LOOKS).reverse().indexOf(id);
const setOf = (...ids) => ids.reduce((set, id) => set | bitOf(id), 0);

// By their codes in a machine's cells. `words` follow a count, and `phrase` stands alone.
const statuses = summary.statuses.map((status) =>
  ({ ...status, ...LOOKS[status.id], bit: bitOf(status.id), phrase: status.words.replace(/^with /, "") }));
const statusAt = (row, machine) => statuses[machines[machine].cells.status[row]];
const hasReason = (row, machine) =>
  statusAt(row, machine).red || detailAt(row, machine).message !== "" || detailAt(row, machine).bugs.length > 0;
const resultWords = (row, machine) => `${statusAt(row, machine).phrase} on ${machines[machine].name}`;
const worstFirst = (row, among) => among.toSorted((a, b) => statusAt(row, b).bit - statusAt(row, a).bit);

function mark(status) {
  const properties = { className: `mark ${status.tone}`, role: "img", ariaLabel: status.phrase };
  return element("span", properties, status.symbol);
}

// Counts results by their status.
class Tally {
  #counts = statuses.map(() => 0);

  add(row, machine) {
    this.#counts[machines[machine].cells.status[row]]++;
  }

  static of(rows, among) {
    const tally = new Tally();
    for (const machine of among) for (const row of rows) tally.add(row, machine);
    return tally;
  }

  // Each status that occurs and its count, the worst first.
  get parts() {
    const parts = statuses.map((status, code) => ({ status, results: this.#counts[code] }));
    return parts.filter(({ status, results }) => results && status.id !== "absent").sort((a, b) => b.status.bit - a.status.bit);
  }

  get total() {
    return this.parts.reduce((sum, { results }) => sum + results, 0);
  }

  toString() {
    return this.parts.map(({ status, results }) => `${number(results)} ${status.words}`).join(", ");
  }
}

const wholeTally = Tally.of(everyRow, everyMachine);
