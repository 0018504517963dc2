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

/// `30 passed, 2 skipped on 3 machines`.
pub fn totals(report: &Report) -> String {
    let place = match &report.columns[..] {
        [only] => only.name.clone(),
        all => count(all.len(), "machine"),
    };
    format!("{} on {place}", tally(&report.counts()))
}
