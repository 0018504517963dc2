// What the terminal's summary says of the runs besides their verdicts, each topic folded away.

function setUpTopics() {
  const testLine = (row) => element("li", {}, link({ ...ALL_TESTS, ...openedTest(row) }, fullName(row)));
  const item = ({ text, advice, rows }) => element("div", {},
    rows.length ? disclosure(text, () => filled(styled("ul", "names"), rows.map(testLine))) : element("p", {}, text),
    advice && styled("p", "dim", advice));
  const contents = (items) => filled(styled("div", "topic"), items.map(item));
  byId("topics").append(...topics.map(({ title, items }) => disclosure(title, () => contents(items))));
}
