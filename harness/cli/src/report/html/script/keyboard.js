// Keys that work anywhere, and the arrow keys in the table of tests.

const ARROWS = new Map([["ArrowUp", [-1, 0]], ["ArrowDown", [1, 0]], ["ArrowLeft", [0, -1]], ["ArrowRight", [0, 1]]]);

function onShortcut(event) {
  const isTyping = event.target.matches("input[type=search], select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const isOpen = byId("test").open;
  if (!isOpen && byId("tests").hidden) return;
  if (event.key === "n") byId(isOpen ? "next-test" : "next").click();
  else if (event.key === "p") byId(isOpen ? "previous-test" : "previous").click();
  else if (event.key === "/" && !isOpen) byId("search").focus();
  else return;
  event.preventDefault();
}

function onArrow(event) {
  if (!ARROWS.has(event.key) || event.altKey || event.metaKey) return;
  const [[down, right], cell] = [ARROWS.get(event.key), event.target.closest("th, td")];
  const row = event.currentTarget.rows[cell.parentElement.sectionRowIndex + down];
  row?.cells[cell.cellIndex + right]?.querySelector("a")?.focus();
  event.preventDefault();
}

function setUpKeyboard() {
  const [body] = byId("matrix").tBodies;
  addEventListener("keydown", onShortcut);
  body.addEventListener("keydown", onArrow);
  // The table's one stop for the Tab key is the link that last had the focus.
  body.addEventListener("focusin", ({ target }) => {
    body.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    target.tabIndex = 0;
  });
}
