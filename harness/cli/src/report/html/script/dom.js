// Makes elements.

const byId = (id) => document.getElementById(id);

// Strings become text nodes, so nothing that a test says is ever read as markup.
// A child that is `false`, `null` or `undefined` is left out.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => (child ?? false) !== false));
  return made;
}

const styled = (tag, className, ...children) => element(tag, { className }, ...children);

// Takes a list, since one of many thousands is too long to spread into arguments.
function filled(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
  return parent;
}

// `rows` holds a list of cells for each row, and a cell is one child or a list of them.
function listing(titles, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, ...[cell].flat())));
  const body = filled(element("tbody", {}), rows.map((cells) => line("td", cells)));
  return styled("table", "listing", element("thead", {}, line("th", titles)), body);
}

// A disclosure whose contents are made when it is first opened.
function disclosure(title, makeContents) {
  const made = element("details", {}, element("summary", {}, title));
  made.addEventListener("toggle", () => made.append(makeContents()), { once: true });
  return made;
}
