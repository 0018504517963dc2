//! Groups a report's tests by status and cause.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_rules::{Bug, Place};

use super::cell::{Cell, Detail, TestStatus};
use super::column::Column;
use super::model::{Report, TestRow};
use crate::{failure, words};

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
    /// Never empty.
    pub tests: Vec<GroupedTest<'a>>,
    pub columns: BTreeSet<usize>,
}

/// A test of a group, with its detail on the first of the group's machines that it was seen on.
pub struct GroupedTest<'a> {
    pub row: &'a TestRow,
    pub detail: &'a Detail,
}

/// From the least urgent to the most, so that the most urgent is left on the screen.
const SECTIONS: [(TestStatus, &str); 10] = [
    (TestStatus::Skip, "Skipped"),
    (TestStatus::Xfail, "Failed as expected"),
    (TestStatus::Flaky, "Flaky"),
    (TestStatus::SkipNotNeeded, "Passed in spite of a skip"),
    (TestStatus::UnexpectedPass, "Passed unexpectedly"),
    (TestStatus::Missing, "No result"),
    (TestStatus::NeverStarted, "Never started"),
    (TestStatus::Fail, "Failed"),
    (TestStatus::Refused, "Failed without running"),
    (TestStatus::MachineFailure, "Failed because of the machine"),
];

fn advice(report: &Report, status: TestStatus) -> Option<&'static str> {
    let can_be_listed = |test: &TestRow| test.cells.iter().any(|cell| cell.can_be_listed);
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
        TestStatus::MachineFailure => {
            "The tests are not at fault. Mend the machine, and check it with `gpugate probe`"
        }
        TestStatus::Fail if report.tests.iter().any(can_be_listed) => {
            "Fix them, or list a known bug: `gpugate skiplist update --bug BUG`"
        }
        _ => return None,
    })
}

pub fn sections(report: &Report) -> Vec<Section<'_>> {
    let section = |(status, title)| {
        let groups = groups(report, status);
        (!groups.is_empty()).then(|| Section {
            status,
            title,
            advice: advice(report, status),
            groups,
        })
    };
    SECTIONS.into_iter().filter_map(section).collect()
}

fn groups(report: &Report, status: TestStatus) -> Vec<CauseGroup<'_>> {
    let (mut groups, mut indices) = (Vec::new(), BTreeMap::new());
    for test in &report.tests {
        for (column, cell) in test.cells.iter().enumerate().filter(|(_, c)| c.status == status) {
            let (detail, bug) = (&cell.detail, cell.detail.bug.as_ref());
            let cause = cause(cell, &report.columns[column]);
            // A first line such as a bare assertion's does not show that two failures are alike.
            let is_vague = status == TestStatus::Fail && !failure::tells_its_cause(&detail.message);
            let key = (cause, bug, is_vague.then_some(&detail.clues));
            let index = *indices.entry(key).or_insert_with(|| {
                groups.push(CauseGroup { cause, bug, ..CauseGroup::default() });
                groups.len() - 1
            });
            let group = &mut groups[index];
            if !group.tests.last().is_some_and(|last| std::ptr::eq(last.row, test)) {
                group.tests.push(GroupedTest { row: test, detail });
            }
            group.rules.extend(&cell.detail.rule);
            group.columns.insert(column);
        }
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.tests.len()));
    groups
}

fn cause<'a>(cell: &'a Cell, column: &Column) -> &'a str {
    match (cell.status, &cell.detail.bug) {
        (TestStatus::Xfail | TestStatus::Flaky | TestStatus::UnexpectedPass, Some(_)) => "",
        (TestStatus::MachineFailure, _) if column.reports_its_sickness() => {
            "a device was sick or full, as the machine's problem says"
        }
        _ => cell.detail.headline(),
    }
}

impl GroupedTest<'_> {
    /// The lines that a summary shows below its name.
    pub fn lines(&self) -> impl Iterator<Item = &String> {
        self.detail.clues.iter().chain(self.detail.hints.iter().take(2))
    }
}

impl CauseGroup<'_> {
    /// The hints that all of its several tests have, which are therefore said once.
    pub fn shared_hints(&self) -> Vec<&String> {
        let [first, others @ ..] = &self.tests[..] else { return Vec::new() };
        let is_shared = |hint: &&String| {
            !others.is_empty() && others.iter().all(|test| test.detail.hints.contains(hint))
        };
        first.detail.hints.iter().filter(is_shared).collect()
    }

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
