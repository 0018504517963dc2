//! Boils a report down to groups of tests that share a cause.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_rules::{Bug, Place};

use super::Report;
use super::cell::{Detail, Status};
use crate::words;

/// The groups with one status.
pub struct Section<'a> {
    pub status: Status,
    pub title: &'static str,
    /// What to do about them.
    pub advice: Option<&'static str>,
    /// The largest first.
    pub groups: Vec<Group<'a>>,
}

/// Tests with one status, for one cause.
#[derive(Default)]
pub struct Group<'a> {
    /// The first line of the reason or the failure, unless the bug says it all.
    pub cause: &'a str,
    pub bug: Option<&'a Bug>,
    pub rules: BTreeSet<&'a Place>,
    /// In order, each once.
    pub rows: Vec<usize>,
    pub columns: BTreeSet<usize>,
    /// The detail of its first test.
    pub example: Option<&'a Detail>,
}

/// From what can wait to what cannot, so that a terminal is left showing the latter.
const SECTIONS: [(Status, &str, Option<&str>); 8] = [
    (Status::Skip, "Skipped", None),
    (Status::Xfail, "Failed as expected", None),
    (Status::Flaky, "Flaky", None),
    (
        Status::SkipNotNeeded,
        "Passed in spite of a skip",
        Some("Remove the skips that are no longer needed: `gpugate skiplist prune`"),
    ),
    (
        Status::UnexpectedPass,
        "Passed unexpectedly",
        Some("If the bugs are fixed, remove their xfails: `gpugate skiplist prune`"),
    ),
    (
        Status::Missing,
        "No result",
        Some("Run them again; `--no-fail-fast` goes on after a failure"),
    ),
    (
        Status::NeverStarted,
        "Never started",
        Some("They were stopped while waiting for a device: allow more time, or run fewer at once"),
    ),
    (
        Status::Fail,
        "Failed",
        Some("Fix them, or list a known bug: `gpugate skiplist update --bug BUG`"),
    ),
];

pub fn sections(report: &Report) -> Vec<Section<'_>> {
    let mut groups = BTreeMap::<(Status, &str, Option<&Bug>), usize>::new();
    let mut all = Vec::<(Status, Group<'_>)>::new();
    let mut known = BTreeMap::<(Status, u32), usize>::new();
    for row in 0..report.tests.len() {
        let cells = report.row(row).enumerate();
        for (column, cell) in
            cells.filter(|(_, c)| c.status == Status::Skip || c.status > Status::Pass)
        {
            let (status, detail) = (cell.status, report.detail(cell));
            let index = *known.entry((status, cell.detail)).or_insert_with(|| {
                let (cause, bug) = (cause(status, detail), detail.bug.as_ref());
                let index = *groups.entry((status, cause, bug)).or_insert_with(|| {
                    all.push((
                        status,
                        Group { cause, bug, example: Some(detail), ..Group::default() },
                    ));
                    all.len() - 1
                });
                all[index].1.rules.extend(&detail.rule);
                index
            });
            let group = &mut all[index].1;
            group.rows.extend((group.rows.last() != Some(&row)).then_some(row));
            group.columns.insert(column);
        }
    }
    all.sort_by_key(|(_, group)| std::cmp::Reverse(group.rows.len()));
    let section = |(status, title, advice)| {
        let groups = all.extract_if(.., |(of, _)| *of == status).map(|(_, group)| group).collect();
        Section { status, title, advice, groups }
    };
    SECTIONS.into_iter().map(section).filter(|section| !section.groups.is_empty()).collect()
}

fn cause(status: Status, detail: &Detail) -> &str {
    match (status, &detail.bug) {
        (Status::Xfail | Status::Flaky | Status::UnexpectedPass, Some(_)) => "",
        _ => detail.headline(),
    }
}

impl Group<'_> {
    /// The machines that it concerns, if the report has several.
    pub fn machines(&self, report: &Report) -> Option<String> {
        let names = self.columns.iter().map(|&column| &report.columns[column].name);
        match report.columns.len() {
            1 => None,
            all if all == self.columns.len() => Some("every machine".to_owned()),
            _ => Some(words::some(names.map(|name| format!("[{name}]")), 4)),
        }
    }

    pub fn places(&self) -> String {
        words::some(self.rules.iter().map(ToString::to_string), 2)
    }
}
