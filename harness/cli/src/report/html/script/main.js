// Draws the page from its address, now and whenever that changes.

let drawn = { key: null, selection: null, address: null };

function draw() {
  const address = readAddress();
  // Opening or closing a test leaves what is behind it alone, with its focus and scroll position.
  const key = addressWith(CLOSED_TEST);
  if (key !== drawn.key) {
    const selection = new Selection(address);
    const wasInTable = byId("matrix").contains(document.activeElement);
    drawHeader(address);
    const drawTests = () => {
      drawFilters(address, selection);
      drawMatrix(address, selection);
    };
    ({ tests: drawTests, runs: drawRuns, bugs: drawBugs, machines: drawMachines })[tabOf(address).id](address);
    if (wasInTable) byId("matrix").querySelector("tbody a")?.focus({ preventScroll: true });
    const isSameList = address.tab !== null && address.tab === drawn.address?.tab && address.run === drawn.address.run;
    if (!isSameList) scrollTo(0, 0);
    drawn = { key, selection, address };
  }
  drawResult(address, drawn.selection);
}

setUpHeader();
setUpTopics();
setUpFilters();
setUpMatrix();
setUpResult();
setUpKeyboard();
addEventListener("hashchange", draw);
draw();
