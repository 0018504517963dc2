"use strict";
const byId = (id) => document.getElementById(id);
const { summary, tests, details, machines, cells, nowhere } = JSON.parse(byId("data").textContent);
const PAGE = 100;
const SYMBOLS = {
  absent: "", not_run: "·", ignored: "i", skip: "–", pass: "✓", skip_not_needed: "+", xfail: "xf",
  flaky: "~", missing: "?", machine_failure: "m", refused: "r", unexpected_pass: "!", never_started: "∅", fail: "✗",
};
const ranNowhere = new Set(nowhere);
const everyRow = tests.map((_, row) => row);
const everyMachine = machines.map((_, machine) => machine);
const statusAt = (row, machine) => summary.statuses[cells[machine].status[row]];
const detailAt = (row, machine) => details[cells[machine].detail[row]];
const number = (count) => count.toLocaleString("en");

// Strings become text nodes, so nothing that a test says is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function mark(status) {
  const tone = status.red ? "bad" : status.id === "pass" ? "good" : status.ran ? "warn" : "";
  const properties = { className: `mark ${tone}`, role: "img", ariaLabel: status.words, title: status.words };
  return element("span", properties, SYMBOLS[status.id]);
}

const bugLink = ({ bug, url }) => (url ? element("a", { href: url, rel: "noreferrer" }, bug) : bug);
const somewhere = (test) => (row, shown) => shown.some((machine) => test(statusAt(row, machine)));
const VIEWS = {
  "All": () => true,
  "Needs action": somewhere((status) => status.red || status.id === "skip_not_needed"),
  "Skipped": somewhere((status) => status.id === "skip"),
  "Expected failures": somewhere((status) => status.id === "xfail"),
  "Flaky": somewhere((status) => status.id === "flaky"),
  "Ran nowhere": (row) => ranNowhere.has(row),
};
if (machines.length > 1) {
  VIEWS["One machine only"] = (row, shown) => {
    const ran = everyMachine.filter((machine) => statusAt(row, machine).ran);
    return ran.length === 1 && shown.includes(ran[0]);
  };
}

const names = tests.map((test) => test.join(" ").toLowerCase());
const reasons = details.map((d) => [d.message, d.bug, d.rule, d.output].join("\n").toLowerCase());
let shown, rows, first;

function filter() {
  const query = byId("search").value.trim().toLowerCase();
  shown = byId("machine").value ? [Number(byId("machine").value)] : everyMachine;
  const hits = reasons.map((reason) => reason.includes(query));
  const found = everyRow.filter((row) => names[row].includes(query) || shown.some((m) => hits[cells[m].detail[row]]));
  for (const input of byId("views").querySelectorAll("input")) {
    const inView = found.filter((row) => VIEWS[input.value](row, shown));
    input.nextSibling.textContent = `${input.value} ${number(inView.length)}`;
    if (input.checked) rows = inView;
  }
  draw(0);
}

function draw(from) {
  first = from;
  const page = rows.slice(first, first + PAGE);
  const title = (machine) => {
    const { name, hardware } = machines[machine];
    return element("th", { className: "machine", scope: "col", title: `${name}: ${hardware}` }, element("span", {}, name));
  };
  const matrix = byId("matrix");
  matrix.className = shown.length > 8 ? "wide" : "";
  matrix.tHead.replaceChildren(element("tr", {}, element("th", {}, "Test"), ...shown.map(title), element("th", {}, "Why")));
  matrix.tBodies[0].replaceChildren(...page.map(drawRow));
  matrix.parentElement.scrollTop = 0;
  byId("range").textContent = page.length
    ? `${number(first + 1)} to ${number(first + page.length)} of ${number(rows.length)}`
    : "No test matches";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= rows.length;
}

// Statuses are numbered from best to worst.
const worstFirst = (row, among) => [...among].sort((a, b) => cells[b].status[row] - cells[a].status[row]);

// Shows the reason from the row's worst cell that has a reason.
function drawWhy(row) {
  const machine = worstFirst(row, shown).find((m) => detailAt(row, m).message || detailAt(row, m).bug);
  if (machine === undefined) return element("td", {});
  const { bug, message } = detailAt(row, machine);
  const why = (bug ? `[${bug}] ` : "") + message.trim().split("\n", 1)[0].slice(0, 300);
  const title = `${machines[machine].name}: ${why}`;
  return element("td", { className: "why", title }, `${statusAt(row, machine).words}: ${why}`);
}

function drawRow(row) {
  const [binary, name] = tests[row];
  const opener = element("button", { title: `${binary} ${name}` }, element("small", {}, binary, " "), name);
  return element("tr", { onclick: () => openTest(row) },
    element("th", { scope: "row" }, opener),
    ...shown.map((machine) => element("td", {}, mark(statusAt(row, machine)))),
    drawWhy(row));
}

function openTest(row) {
  const alike = new Map();
  for (const machine of worstFirst(row, everyMachine)) {
    const key = `${cells[machine].status[row]} ${cells[machine].detail[row]}`;
    alike.set(key, [...(alike.get(key) ?? []), machine]);
  }
  const section = (group) => {
    const status = statusAt(row, group[0]);
    const detail = detailAt(row, group[0]);
    const timed = (m) => machines[m].name + (status.ran ? ` (${number(cells[m].milliseconds[row])} ms)` : "");
    const made = element("section", {},
      element("p", {}, mark(status), " ", element("b", {}, status.words), " on ", group.map(timed).join(", ")));
    if (detail.message) made.append(element("pre", {}, detail.message));
    if (detail.bug) made.append(element("p", {}, "Bug: ", bugLink(detail)));
    if (detail.rule) made.append(element("p", {}, "Rule: ", detail.rule));
    if (detail.output) made.append(element("p", {}, "Output:"), element("pre", {}, detail.output));
    return made;
  };
  byId("test-name").textContent = tests[row].join(" ");
  byId("test-results").replaceChildren(...[...alike.values()].map(section));
  byId("test").showModal();
}

function drawHeader() {
  document.title = `gpugate: ${summary.verdict}`;
  byId("verdict").textContent = summary.verdict;
  byId("verdict").className = { green: "good", red: "bad" }[summary.status] ?? "warn";
  byId("totals").textContent = summary.totals;
  for (const [kind, texts] of [["Problem", summary.problems], ["Note", summary.caveats]]) {
    for (const text of texts) {
      byId("remarks").append(element("li", { className: kind.toLowerCase() }, element("b", {}, kind, ": "), text));
    }
  }
  byId("machines-title").textContent = `Machines (${machines.length})`;
  machines.forEach(({ name, tally, runs, facts }, index) => {
    const texts = [`${tally}, in ${runs} ${runs === 1 ? "run" : "runs"}`, element("small", {}, facts.join(", "))];
    byId("machines").append(element("tr", {}, element("th", {}, name), ...texts.map((t) => element("td", {}, t))));
    byId("machine").append(element("option", { value: index }, name));
  });
}

function drawBugs() {
  const bugs = new Map();
  for (const machine of everyMachine) {
    for (const row of everyRow) {
      const detail = detailAt(row, machine);
      if (!detail.bug) continue;
      if (!bugs.has(detail.bug)) bugs.set(detail.bug, { detail, rows: new Set(), on: new Set() });
      bugs.get(detail.bug).rows.add(row);
      bugs.get(detail.bug).on.add(machines[machine].name);
    }
  }
  byId("bugs-title").textContent = `Bugs (${bugs.size})`;
  for (const { detail, rows, on } of bugs.values()) {
    const text = `${number(rows.size)} ${rows.size === 1 ? "test" : "tests"} on ${[...on].join(", ")}`;
    byId("bugs").append(element("tr", {}, element("th", {}, bugLink(detail)), element("td", {}, text)));
  }
}

function drawControls() {
  const opening = everyRow.some((row) => VIEWS["Needs action"](row, everyMachine)) ? "Needs action" : "All";
  for (const view of Object.keys(VIEWS)) {
    const input = element("input", { type: "radio", name: "view", value: view, checked: view === opening });
    byId("views").append(element("label", {}, input, element("span", {})));
  }
  summary.statuses.forEach((status, code) => {
    if (status.id !== "absent" && cells.some((column) => column.status.includes(code))) {
      byId("legend").append(element("span", {}, mark(status), " ", status.words));
    }
  });
  byId("filters").oninput = filter;
  byId("filters").onsubmit = (event) => event.preventDefault();
  byId("previous").onclick = () => draw(first - PAGE);
  byId("next").onclick = () => draw(first + PAGE);
}

drawHeader();
drawBugs();
drawControls();
filter();
