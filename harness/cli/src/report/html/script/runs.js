// The list of runs, and where the time of each went.

const ZOOMS = [1, 4, 16];
// The ways in which a run spends time. `id` is a field of a timeline's `spent`, and a class.
const PHASES = [
  { id: "testing", words: "running tests" },
  { id: "starting", words: "starting workers and their contexts" },
  { id: "waiting", words: "waiting for a device" },
  { id: "idle", words: "with no test running" },
];
const slowestRunFirst = runs.toSorted((a, b) => (b.timeline?.length ?? -1) - (a.timeline?.length ?? -1));

const runName = ({ machine, shard }) => machines[machine].name + (shard ? `, shard ${shard}` : "");
const runKey = ({ machine, id }) => `${machines[machine].name}/${id}`;
const startedFor = ({ workers, cause }) => `${count(workers, "worker")} ${cause}`;
const share = (timeline, { id }) => `${Math.round((100 * timeline.spent[id]) / timeline.length)}%`;

// One sentence on where most of a run's time went.
function mainCost({ timeline, rows }) {
  const [phase] = PHASES.toSorted((a, b) => timeline.spent[b.id] - timeline.spent[a.id]);
  const { endings: [ending], slowest } = timeline;
  const lead = `${share(timeline, phase)} ${phase.words}.`;
  if (phase.id === "starting" && ending) return `${lead} It started ${startedFor(ending)}.`;
  if (phase.id !== "testing" || !slowest) return lead;
  return `${lead} The slowest took ${duration(slowest.to - slowest.from)}: ${tests[rows[slowest.test]][1]}`;
}

function spendingBar(timeline, longest) {
  const part = (phase) => {
    const made = element("i", { className: phase.id, title: `${share(timeline, phase)} ${phase.words}` });
    made.style.width = `${(100 * timeline.spent[phase.id]) / longest}%`;
    return made;
  };
  return styled("div", "spending", ...PHASES.map(part));
}

function runDetails(run, zoom) {
  const { timeline } = run;
  // A run's own time is known only to the second.
  const preparing = Math.floor((timeline?.start ?? 0) / 1e6) - run.time;
  const began = `Run ${run.id} began on ${new Date(run.time * 1e3).toUTCString()}.`
    + (preparing > 1 ? ` Its timeline starts ${duration(preparing * 1e6)} later, after building, probing and listing.` : "");
  const heading = [element("h2", {}, runName(run), timeline && `: ${duration(timeline.length)}`), styled("p", "dim", began)];
  if (!timeline) return [...heading, styled("p", "empty", "This run recorded no times: no test began, or its records are from gpugate 0.1.")];

  const key = (className, text) => element("span", {}, styled("i", `key ${className}`), text);
  const zoomer = element("select", { id: "zoom", ariaLabel: "Zoom", onchange: () => goInPlace({ zoom: zoomer.value }) },
    ...ZOOMS.map((value) => element("option", { value, selected: value === zoom }, `Zoom ${value}×`)));
  const ending = (it) => {
    const row = run.rows[it.example] ?? null;
    const why = [startedFor(it), it.advice && styled("div", "dim", it.advice)];
    return [why, duration(it.starting), row !== null && link(openedTest(row, run.machine), fullName(row))];
  };
  const isCut = timeline.workers.length < timeline.all_workers;
  return [
    ...heading,
    element("p", { id: "main-cost" }, mainCost(run)),
    styled("p", "bar keys",
      ...PHASES.map((phase) => key(phase.id, `${duration(timeline.spent[phase.id])} ${phase.words}`)),
      key("replaced", "a worker was replaced"), zoomer),
    drawTimeline(run, zoom),
    isCut && styled("p", "dim",
      `The ${number(timeline.workers.length)} longest-lived of ${count(timeline.all_workers, "worker")} are drawn. The figures count them all.`),
    timeline.endings.length > 0 && Object.assign(
      listing(["Why more workers were started", "Time to start them", "For example"], timeline.endings.map(ending)), { id: "endings" }),
    element("p", {}, link({ ...ALL_TESTS, machine: machines[run.machine].name, sort: "time" }, "This machine's tests, slowest first")),
  ].filter(Boolean);
}

function drawRuns(address) {
  const chosen = runs.find((run) => runKey(run) === address.run) ?? slowestRunFirst[0];
  if (!chosen) return byId("runs").replaceChildren(styled("p", "empty", "There are no runs."));
  const line = (run) => {
    const name = Object.assign(link({ ...CLOSED_TEST, run: runKey(run), zoom: null }, runName(run)), { ariaCurrent: run === chosen });
    const { timeline } = run;
    if (!timeline) return [name, "", "", styled("span", "dim", "no times recorded")];
    return [name, duration(timeline.length), spendingBar(timeline, slowestRunFirst[0].timeline.length), mainCost(run)];
  };
  const wasZooming = document.activeElement.id === "zoom";
  byId("runs").replaceChildren(...runDetails(chosen, ZOOMS.find((zoom) => zoom === Number(address.zoom)) ?? 1));
  if (wasZooming) byId("zoom")?.focus();
  if (runs.length > 1) {
    const all = listing(["Run", "Time", "Spent", "Mostly"], slowestRunFirst.map(line));
    byId("runs").append(element("h2", {}, "Every run, slowest first"), Object.assign(all, { id: "every-run" }));
  }
}
