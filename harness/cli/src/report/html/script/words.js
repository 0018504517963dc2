// Puts numbers and lists into words.

const NUMBER_FORMAT = new Intl.NumberFormat("en");
const number = (value) => NUMBER_FORMAT.format(value);
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const rounded = (value) => number(value < 100 ? Number(value.toPrecision(2 + (value >= 10))) : Math.round(value));

function duration(microseconds) {
  const seconds = microseconds / 1e6;
  if (seconds < 1) return `${rounded(microseconds / 1e3)} ms`;
  return seconds < 120 ? `${rounded(seconds)} s` : `${rounded(seconds / 60)} min`;
}

function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.max(0, units.findLastIndex((_, power) => bytes >= 1024 ** power));
  return `${rounded(bytes / 1024 ** power)} ${units[power]}`;
}

function firstFew(names, most) {
  const rest = names.length - most;
  return rest > 1 ? `${names.slice(0, most).join(", ")} and ${number(rest)} more` : names.join(", ");
}
