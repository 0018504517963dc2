//! A merged report, from which every format is written.

use std::collections::BTreeMap;
use std::fmt;

use gpugate_rules::BinaryId;
use serde::Serialize;

use super::cell::{Cell, TestStatus};
use super::column::Column;

#[derive(Debug)]
pub struct Report {
    /// Sorted by binary and name.
    pub tests: Vec<TestRow>,
    /// Sorted by name.
    pub columns: Vec<Column>,
    /// What makes the report red, and is not about any one machine.
    pub problems: Vec<String>,
    pub caveats: Vec<String>,
}

#[derive(Debug)]
pub struct TestRow {
    pub binary: BinaryId,
    pub name: String,
    /// One for each of the report's columns.
    pub cells: Vec<Cell>,
}

impl TestRow {
    /// The test as nextest names it.
    pub fn full_name(&self) -> String {
        format!("{} {}", self.binary, self.name)
    }

    /// Whether the test was skipped or missing on some machine, and ran on none.
    pub fn ran_nowhere(&self) -> bool {
        self.cells.iter().any(|cell| cell.status >= TestStatus::Skip)
            && !self.cells.iter().any(|cell| cell.status.ran())
    }
}

/// A report is green only if all of its records are sealed and some test ran.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OverallStatus {
    Green,
    /// Nothing failed, but some records are not sealed.
    Unvouched,
    NothingRan,
    Red,
}

impl fmt::Display for OverallStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Green => "Green",
            Self::Unvouched => "No failure recorded",
            Self::NothingRan => "Nothing ran",
            Self::Red => "Red",
        })
    }
}

impl Report {
    pub fn overall_status(&self) -> OverallStatus {
        let has = |kind: fn(TestStatus) -> bool| self.counts().into_keys().any(kind);
        if has(TestStatus::is_red) || self.all_problems().next().is_some() {
            OverallStatus::Red
        } else if !has(TestStatus::ran) {
            OverallStatus::NothingRan
        } else if self.columns.iter().flat_map(|column| &column.runs).all(|run| run.sealed) {
            OverallStatus::Green
        } else {
            OverallStatus::Unvouched
        }
    }

    /// How many cells have each status.
    pub fn counts(&self) -> BTreeMap<TestStatus, usize> {
        let mut all = BTreeMap::new();
        for (status, count) in self.columns.iter().flat_map(|column| &column.counts) {
            *all.entry(*status).or_default() += count;
        }
        all
    }

    pub fn all_problems(&self) -> impl Iterator<Item = String> {
        self.problems.iter().cloned().chain(self.by_machine(|column| &column.problems))
    }

    pub fn all_caveats(&self) -> impl Iterator<Item = String> {
        self.caveats.iter().cloned().chain(self.by_machine(|column| &column.caveats))
    }

    fn by_machine(&self, texts: fn(&Column) -> &Vec<String>) -> impl Iterator<Item = String> {
        self.columns.iter().flat_map(move |column| {
            texts(column).iter().map(|text| format!("{}: {text}", column.name))
        })
    }

    pub fn ran_nowhere(&self) -> Vec<&TestRow> {
        self.tests.iter().filter(|test| test.ran_nowhere()).collect()
    }
}
