// The controls above the table of tests.

const viewLabels = new Map();

function setUpFilters() {
  const option = (value, text, disabled = false) => element("option", { value, disabled }, text);
  const named = ({ name, sickness }) => option(name, sickness ? `${name} (sick)` : name);
  byId("machine").append(option("", "All machines"), ...machines.map(named));
  byId("machine").hidden = machines.length < 2;
  const order = (measure) =>
    isMeasured(measure) ? option(measure.field, measure.order) : option(measure.field, `${measure.order} (not measured)`, true);
  byId("sort").append(option("", "Worst first"), option("name", "By name"), ...MEASURES.map(order));

  const unfiltered = new Selection({ ...ALL_TESTS, without: [], sort: "name" });
  for (const view of VIEWS) {
    const input = element("input", { type: "radio", name: "view", onchange: () => go({ view: view.id, page: null }) });
    const total = element("b", {});
    const label = byId("views").appendChild(element("label", {}, input, view.title, " ", total));
    viewLabels.set(view, { label, input, total, isOffered: view.isAlwaysOffered || unfiltered.rowsIn(view).length > 0 });
  }

  // One search is one step of the history, however many keys it takes.
  byId("search").oninput = ({ target }) =>
    (readAddress().q && target.value ? goInPlace : go)({ q: target.value || null, page: null });
  for (const field of ["machine", "sort"]) {
    byId(field).onchange = ({ target }) => go({ [field]: target.value || null, page: null });
  }
  byId("filters").onsubmit = (event) => event.preventDefault();
}

// A filter that no other control shows. A click takes it off.
function chip(text, changes) {
  const properties = { type: "button", className: "chip", title: "Remove this filter", onclick: () => go({ ...changes, page: null }) };
  return element("button", properties, text, " ×");
}

function drawFilters(address, selection) {
  if (byId("search").value !== (address.q ?? "")) byId("search").value = address.q ?? "";
  for (const field of ["machine", "sort"]) {
    byId(field).value = address[field] ?? "";
    if (byId(field).selectedIndex < 0) byId(field).value = "";
  }
  const isUnknown = address.machine !== null && machineNamed(address.machine) < 0;
  byId("chips").replaceChildren(...[
    address.bug !== null && chip(`Bug ${address.bug}`, { bug: null }),
    address.without.length > 0 && chip(`Without ${firstFew(address.without, 2)}`, { without: [] }),
    isUnknown && chip(`On ${address.machine}, which this report lacks`, { machine: null }),
  ].filter(Boolean));
  for (const [view, { label, input, total, isOffered }] of viewLabels) {
    input.checked = view === selection.view;
    label.hidden = !isOffered && !input.checked;
    total.textContent = number(selection.rowsIn(view).length);
  }
}
