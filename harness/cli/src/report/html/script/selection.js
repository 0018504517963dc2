// Picks the tests that an address asks for, and puts them in order.

const PAGE_LENGTH = 100;
const ANY_STATUS = ~setOf("absent");
const NEEDS_ACTION = setOf("skip_not_needed", ...statuses.filter((status) => status.red).map((status) => status.id));

const ranOnOneMachine = everyRow.map((row) => everyMachine.filter((machine) => statusAt(row, machine).ran).length === 1);

// A view holds the tests that have a result with one of its statuses, and that it `keeps`.
const VIEWS = [
  { id: "action", title: "Needs action", set: NEEDS_ACTION, isAlwaysOffered: true },
  { id: "failed", title: "Failed", set: setOf("fail") },
  { id: "refused", title: "Refused", set: setOf("refused") },
  { id: "unexpected", title: "Passed unexpectedly", set: setOf("unexpected_pass", "skip_not_needed") },
  { id: "missing", title: "No result", set: setOf("missing", "never_started") },
  { id: "sick", title: "Machine failed", set: setOf("machine_failure") },
  { id: "flaky", title: "Flaky", set: setOf("flaky") },
  { id: "xfail", title: "Failed as expected", set: setOf("xfail") },
  { id: "skipped", title: "Skipped", set: setOf("skip") },
  { id: "nowhere", title: "Ran nowhere", set: ANY_STATUS, keeps: (row) => ranNowhere.has(row), isAlwaysOffered: true },
  { id: "once", title: "One machine only", set: ANY_STATUS, keeps: (row) => machines.length > 1 && ranOnOneMachine[row] },
  { id: "all", title: "All", set: ANY_STATUS, isAlwaysOffered: true },
];
const viewCalled = (id) => VIEWS.find((view) => view.id === id);
const OPENING_VIEW = viewCalled(wholeTally.parts.some(({ status }) => status.bit & NEEDS_ACTION) ? "action" : "all");

class Selection {
  #isFound;
  // For each test, the set of the statuses of its results that the filters let through.
  #sets = new Int32Array(tests.length);

  constructor({ view, q, machine, without, bug, sort }) {
    const isShown = ({ name }) => (machine === null ? !without.includes(name) : name === machine);
    const namesBug = details.map((detail) => bug === null || detail.bugs.some((index) => bugs[index].name === bug));
    const search = searcher(q ?? "");
    this.#isFound = (row, cells) => namesBug[cells.detail[row]] && search(row, cells);
    this.machines = everyMachine.filter((index) => isShown(machines[index]));
    for (const { cells } of this.machines.map((index) => machines[index])) {
      for (const row of everyRow) {
        if (this.#isFound(row, cells)) this.#sets[row] |= statuses[cells.status[row]].bit;
      }
    }
    this.view = viewCalled(view) ?? OPENING_VIEW;
    this.rows = this.rowsIn(this.view);
    const rank = this.#ranking(sort);
    const ranks = new Map(this.rows.map((row) => [row, rank(row)]));
    this.rows.sort((a, b) => ranks.get(b) - ranks.get(a));
  }

  // Tests of a higher rank come first, and those of one rank stay in the order of their names.
  #ranking(sort) {
    if (sort === "name") return () => 0;
    if (MEASURES.some(({ field }) => field === sort)) return (row) => this.greatest(sort, row)?.value ?? -1;
    return (row) => this.#sets[row] & ~setOf("pass", "absent");
  }

  rowsIn({ set, keeps }) {
    return everyRow.filter((row) => this.#sets[row] & set && (keeps?.(row) ?? true));
  }

  // The machines whose results put this test in the selection.
  machinesOf(row) {
    const counts = (machine) => statusAt(row, machine).bit & this.view.set && this.#isFound(row, machines[machine].cells);
    return this.machines.filter(counts);
  }

  // This test's greatest measurement on the machines that are shown, or `null` if it has none.
  greatest(field, row) {
    let best = null;
    for (const machine of this.machines) {
      const value = measureAt(field, row, machine);
      if (value !== null && value > (best?.value ?? -1)) best = { value, machine };
    }
    return best;
  }

  // The machine whose result says most about this test. A sick machine says the same of every
  // test, so it comes after every other machine that gives a reason.
  mostTelling(row) {
    const found = this.machinesOf(row);
    const ranked = worstFirst(row, found.length ? found : everyMachine);
    const hasOwnReason = (machine) => statusAt(row, machine).id !== "machine_failure" && hasReason(row, machine);
    return ranked.find(hasOwnReason) ?? ranked[0];
  }

  // The place in `rows` at which a page begins. A page past the end stands for the last one.
  startOf(page) {
    const last = Math.ceil(this.rows.length / PAGE_LENGTH);
    return Math.max(0, Math.min(Number.parseInt(page) || 1, last) - 1) * PAGE_LENGTH;
  }
}

// The page that holds this place in a selection, as the address has it.
const pageOf = (place) => (place < PAGE_LENGTH ? null : Math.floor(place / PAGE_LENGTH) + 1);
