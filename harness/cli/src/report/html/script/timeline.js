// Draws one run's workers against time. Times are in microseconds from the timeline's start.

// Deals workers into as few lines as will hold them, device by device.
function timelineLines(workers) {
  const byDevice = [...Map.groupBy(workers, ({ devices }) => devices.join(" + "))];
  byDevice.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
  return byDevice.flatMap(([devices, all]) => {
    const lines = [];
    for (const worker of all.toSorted((a, b) => a.asked - b.asked)) {
      const free = lines.find((line) => line.at(-1).ended <= worker.asked);
      if (free) free.push(worker);
      else lines.push([worker]);
    }
    return lines.map((line) => ({ title: devices ? `GPU ${devices}` : "Host", workers: line }));
  });
}

// Round moments at which to label the axis.
function timelineTicks(length, most) {
  const magnitude = 10 ** Math.floor(Math.log10(length / most));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((step) => length / step <= most);
  return Array.from({ length: Math.ceil(length / step) }, (_, index) => index * step);
}

function drawTimeline(run, zoom) {
  const { length, workers, endings } = run.timeline;
  const percent = (time) => `${(100 * time) / length}%`;
  const placed = (made, from, to) => {
    Object.assign(made.style, { left: percent(from), width: to === undefined ? "" : percent(to - from) });
    return made;
  };
  const stretch = (className, from, to, text) =>
    (to > from ? [placed(element("i", { className, title: `${text}: ${duration(to - from)}` }), from, to)] : []);
  const tested = ({ from, to, tests: total, test }) => {
    const row = run.rows[test] ?? null;
    if (row === null) return stretch("testing", from, Math.max(to, from + 1), count(total, "short test"));
    const className = statusAt(row, run.machine).red ? "testing bad" : "testing";
    const properties = { className, title: `${fullName(row)}: ${duration(to - from)}` };
    const label = to - from > length / (20 * zoom) ? tests[row][1].split("::").at(-1) : null;
    return [placed(Object.assign(quietLink(openedTest(row, run.machine), label), properties), from, to)];
  };
  const replacement = ({ ended, last }, { cause }) => {
    const text = `Replaced ${cause}`;
    const row = run.rows[last] ?? null;
    const title = row === null ? text : `${text}\nIts last test: ${fullName(row)}`;
    const made = row === null ? element("i", {}) : quietLink(openedTest(row, run.machine));
    return placed(Object.assign(made, { className: "replaced", title, ariaLabel: title }), ended);
  };
  const life = (worker) => {
    const ending = endings[worker.ending];
    // A worker that was started to run a test again has no result of its own.
    const isRerun = ending && !ending.is_replacement && !worker.stretches.length;
    return [
      ...stretch("waiting", worker.asked, worker.started, "Waiting for a device"),
      ...stretch("starting", worker.started, worker.ready, "Starting, and making its context"),
      ...stretch(isRerun ? "testing" : "idle", worker.ready, worker.ended, isRerun ? `A worker started ${ending.cause}` : "Between tests"),
      ...worker.stretches.flatMap(tested),
      ...(ending?.is_replacement ? [replacement(worker, ending)] : []),
    ];
  };
  const line = (title, parts) => styled("div", "line", element("b", {}, title), filled(styled("div", "track"), parts));
  const tick = (time) => placed(styled("span", "tick", time ? (length < 1e6 ? `${number(time / 1e3)} ms` : `${number(time / 1e6)} s`) : "0"), time);
  const chart = filled(styled("div", "chart"), [
    line("", timelineTicks(length, (innerWidth < 700 ? 4 : 10) * zoom).filter((time) => time < length * 0.97).map(tick)),
    ...timelineLines(workers).map(({ title, workers }) => line(title, workers.flatMap(life))),
  ]);
  chart.style.width = `${100 * zoom}%`;
  return element("div", { id: "timeline", tabIndex: 0, role: "group", ariaLabel: "Timeline of workers" }, chart);
}
