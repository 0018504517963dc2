// Decides which results a search finds.
//
// A result must have every term: in its test's name, its status, or its reason, bugs, rule or
// output. Quotes keep words together, `!` before a term excludes it, and `status:` names a status.

const nameTexts = everyRow.map((row) => fullName(row).toLowerCase());
let detailTexts;

function statusesCalled(name) {
  const spaced = (text) => text.replace(/[-_]/g, " ");
  const namesOf = (status) => [spaced(status.id), status.phrase];
  const exact = statuses.filter((status) => namesOf(status).includes(spaced(name)));
  return exact.length ? exact : statuses.filter((status) => namesOf(status).some((text) => text.includes(spaced(name))));
}

// Whether each test, detail and status has the term.
function searchTerm(text, isStatus) {
  if (isStatus) {
    const called = statusesCalled(text);
    return { inName: [], inDetail: [], inStatus: statuses.map((status) => called.includes(status)) };
  }
  const textOf = ({ message, rule, output, bugs: named }) => [message, rule, output, ...named.map((bug) => bugs[bug].name)];
  detailTexts ??= details.map((detail) => textOf(detail).join("\n").toLowerCase());
  const has = (whole) => whole.includes(text);
  const inStatus = statuses.map(({ id, words }) => has(`${id} ${words}`));
  return { inName: nameTexts.map(has), inDetail: detailTexts.map(has), inStatus };
}

// A function that tells whether `query` finds the result in a row of a machine's cells.
function searcher(query) {
  const written = query.toLowerCase().matchAll(/(!(?=[\w"]))?(status:(?!:))?(?:"([^"]*)"?|(\S+))/g);
  const terms = [...written].map(([, not, status, phrase, word]) => ({
    isWanted: !not,
    ...searchTerm(phrase ?? word, Boolean(status)),
  }));
  return (row, cells) =>
    terms.every(({ isWanted, inName, inDetail, inStatus }) =>
      isWanted === Boolean(inName[row] || inDetail[cells.detail[row]] || inStatus[cells.status[row]]));
}
