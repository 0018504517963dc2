//! Phrases that every format shares.

use std::collections::BTreeMap;

use super::Report;
use super::cell::Status;

/// `1 test` or `2 tests`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, and how many more there are.
pub fn some<T: AsRef<str>>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let first = Vec::from_iter(items.by_ref().take(most).map(|item| item.as_ref().to_owned()));
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

/// `1 failed, 30 passed, 2 skipped`.
pub fn tally(counts: &BTreeMap<Status, usize>) -> String {
    let parts = counts.iter().rev().map(|(status, count)| format!("{count} {}", status.words()));
    if counts.is_empty() { "no tests".to_owned() } else { Vec::from_iter(parts).join(", ") }
}

/// The report's verdict. Only complete records in which something ran are called green.
pub fn verdict(report: &Report) -> &'static str {
    let mut runs = report.columns.iter().flat_map(|column| &column.runs);
    if !report.is_green() {
        "Red"
    } else if !report.counts().into_keys().any(Status::ran) {
        "Nothing ran"
    } else if runs.all(|run| run.sealed) {
        "Green"
    } else {
        "No failure recorded"
    }
}
