//! Groups a report's tests by status and cause.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_rules::{Bug, Place};

use super::cell::{Detail, TestStatus};
use super::model::{Report, TestRow};
use crate::words;

/// The groups with one status.
pub struct Section<'a> {
    pub status: TestStatus,
    pub title: &'static str,
    /// What to do about them.
    pub advice: Option<&'static str>,
    /// The largest first.
    pub groups: Vec<CauseGroup<'a>>,
}

/// Tests with one status, for one cause.
#[derive(Default)]
pub struct CauseGroup<'a> {
    /// The first line of the reason or the failure. Empty for a group that its bug explains.
    pub cause: &'a str,
    pub bug: Option<&'a Bug>,
    pub rules: BTreeSet<&'a Place>,
    pub tests: Vec<&'a TestRow>,
    pub columns: BTreeSet<usize>,
    /// The detail of its first test.
    pub example: Option<&'a Detail>,
}

/// From the least urgent to the most, so that the most urgent is left on the screen.
const SECTIONS: [(TestStatus, &str); 8] = [
    (TestStatus::Skip, "Skipped"),
    (TestStatus::Xfail, "Failed as expected"),
    (TestStatus::Flaky, "Flaky"),
    (TestStatus::SkipNotNeeded, "Passed in spite of a skip"),
    (TestStatus::UnexpectedPass, "Passed unexpectedly"),
    (TestStatus::Missing, "No result"),
    (TestStatus::NeverStarted, "Never started"),
    (TestStatus::Fail, "Failed"),
];

fn advice(status: TestStatus) -> Option<&'static str> {
    Some(match status {
        TestStatus::SkipNotNeeded => {
            "Remove the skips that are no longer needed: `gpugate skiplist prune`"
        }
        TestStatus::UnexpectedPass => {
            "If the bugs are fixed, remove their xfails: `gpugate skiplist prune`"
        }
        TestStatus::Missing => "Run them again; `--no-fail-fast` goes on after a failure",
        TestStatus::NeverStarted => {
            "They were stopped while waiting for a device: allow more time, or run fewer at once"
        }
        TestStatus::Fail => "Fix them, or list a known bug: `gpugate skiplist update --bug BUG`",
        _ => return None,
    })
}

pub fn sections(report: &Report) -> Vec<Section<'_>> {
    let section = |(status, title)| {
        let groups = groups(report, status);
        (!groups.is_empty()).then(|| Section { status, title, advice: advice(status), groups })
    };
    SECTIONS.into_iter().filter_map(section).collect()
}

fn groups(report: &Report, status: TestStatus) -> Vec<CauseGroup<'_>> {
    let (mut groups, mut indices) = (Vec::new(), BTreeMap::new());
    for test in &report.tests {
        for (column, cell) in test.cells.iter().enumerate().filter(|(_, c)| c.status == status) {
            let (cause, bug) = (cause(status, &cell.detail), cell.detail.bug.as_ref());
            let index = *indices.entry((cause, bug)).or_insert_with(|| {
                let example = Some(&cell.detail);
                groups.push(CauseGroup { cause, bug, example, ..CauseGroup::default() });
                groups.len() - 1
            });
            let group = &mut groups[index];
            if !group.tests.last().is_some_and(|last| std::ptr::eq(*last, test)) {
                group.tests.push(test);
            }
            group.rules.extend(&cell.detail.rule);
            group.columns.insert(column);
        }
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.tests.len()));
    groups
}

fn cause(status: TestStatus, detail: &Detail) -> &str {
    match (status, &detail.bug) {
        (TestStatus::Xfail | TestStatus::Flaky | TestStatus::UnexpectedPass, Some(_)) => "",
        _ => detail.headline(),
    }
}

impl CauseGroup<'_> {
    /// The machines on which it was seen, if the report has several.
    pub fn machines(&self, report: &Report) -> Option<String> {
        let names = self.columns.iter().map(|&column| &report.columns[column].name);
        match report.columns.len() {
            1 => None,
            all if all == self.columns.len() => Some("every machine".to_owned()),
            _ => Some(words::first_few(names.map(|name| format!("[{name}]")), 4)),
        }
    }

    pub fn places(&self) -> Option<String> {
        let places = self.rules.iter().map(ToString::to_string);
        (!self.rules.is_empty()).then(|| words::first_few(places, 2))
    }
}
