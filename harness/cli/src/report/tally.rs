//! A report's counts, in the words that all formats share.

use std::collections::BTreeMap;

use super::cell::TestStatus;
use super::model::Report;
use crate::words::count;

/// `1 failed, 30 passed, 2 skipped`.
pub fn tally(counts: &BTreeMap<TestStatus, usize>) -> String {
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
