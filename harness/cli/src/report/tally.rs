//! A report's counts, in the words that all formats share.

use std::collections::BTreeMap;

use gpugate_capabilities::Stack;

use super::cell::TestStatus;
use super::model::{OverallStatus, Report};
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
    format!("{} on {place}{}", tally(&report.counts()), lack_of_gpu_tests(report))
}

/// A sentence to follow the counts if tests ran and none of them on a GPU. Otherwise empty.
pub fn lack_of_gpu_tests(report: &Report) -> &'static str {
    let mut cells = report.tests.iter().flat_map(|test| &test.cells);
    let mut machines = report.columns.iter().flat_map(|column| &column.machine);
    if report.overall_status() == OverallStatus::NothingRan
        || cells.any(|cell| cell.had_gpu && cell.status.ran())
    {
        ""
    } else if machines.any(|machine| matches!(machine.stack, Stack::Usable | Stack::Unprobed))
        && report.counts().into_keys().any(TestStatus::ran)
    {
        // A plain test that no list names may have used a GPU without saying so.
        ". No test that asks for a GPU ran"
    } else {
        ". No GPU test ran"
    }
}
