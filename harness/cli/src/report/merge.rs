//! Merges runs into a matrix of tests by machines.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use gpugate_rules::BinaryId;
use serde::Serialize;

use super::cell::{Cell, Detail, Details, Duty, Status};
use super::column::{self, Column};
use crate::records::Run;

#[derive(Debug)]
pub struct Report {
    /// In order.
    pub tests: Vec<(BinaryId, String)>,
    /// In the order of their names.
    pub columns: Vec<Column>,
    pub details: Vec<Detail>,
    /// What makes the report red, and concerns no one machine.
    pub problems: Vec<String>,
    pub caveats: Vec<String>,
}

/// A report's verdict. Only sealed records in which something ran are called green.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Light {
    Green,
    /// Nothing failed, but some records are not sealed.
    Unvouched,
    NothingRan,
    Red,
}

impl fmt::Display for Light {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Green => "Green",
            Self::Unvouched => "No failure recorded",
            Self::NothingRan => "Nothing ran",
            Self::Red => "Red",
        })
    }
}

#[derive(Debug, Default)]
pub struct Merger {
    rows: BTreeMap<BinaryId, HashMap<String, usize>>,
    row_count: usize,
    columns: Vec<Column>,
    details: Details,
    listings: Vec<String>,
    /// Whether a run answers for its own shard alone.
    is_alone: bool,
}

impl Merger {
    pub fn add(&mut self, run: &Run) {
        if run.is_listing() {
            self.listings.push(run.id.clone());
            return;
        }
        let index = self.columns.iter().position(|column| column.takes(run)).unwrap_or_else(|| {
            self.columns.push(Column { lane: run.lane.clone(), ..Column::default() });
            self.columns.len() - 1
        });
        let (column, mut has_red) = (&mut self.columns[index], false);
        let selected = run.seal.as_ref().and_then(|seal| seal.selected.as_ref());
        let of_unselected = duty_to_unselected(run, self.is_alone);
        for (binary, tests) in &run.tests {
            let rows = self.rows.entry(binary.clone()).or_default();
            // Both are in order, and every selected test is among the run's.
            let selected = selected.and_then(|selected| selected.get(binary));
            let mut selected = selected.into_iter().flatten().peekable();
            for (name, test) in tests {
                let row = rows.get(name).copied().unwrap_or_else(|| {
                    rows.insert(name.clone(), self.row_count);
                    self.row_count += 1;
                    self.row_count - 1
                });
                let is_own = selected.next_if_eq(&name).is_some() || !test.results.is_empty();
                column.cells.resize(self.row_count, Cell::default());
                if !is_own && column.cells[row].is_firm {
                    continue;
                }
                let duty = if is_own { Duty::Own } else { of_unselected };
                let cell = Cell::of(test, duty, &mut self.details);
                has_red |= is_own && cell.status.is_red();
                column.cells[row].merge(cell);
            }
        }
        column.admit(run, has_red);
    }

    pub fn finish(self) -> Report {
        let mut rows = Vec::with_capacity(self.row_count);
        for (binary, tests) in self.rows {
            rows.extend(tests.into_iter().map(|(name, row)| ((binary.clone(), name), row)));
        }
        rows.sort_unstable();
        let mut columns = self.columns;
        column::name(&mut columns);
        columns.sort_by(|a, b| a.name.cmp(&b.name));
        for column in &mut columns {
            let cell = |(_, row): &(_, usize)| column.cells.get(*row).copied().unwrap_or_default();
            column.cells = rows.iter().map(cell).collect();
            for cell in column.cells.iter().filter(|cell| cell.status != Status::Absent) {
                *column.counts.entry(cell.status).or_default() += 1;
            }
            let missing = Vec::from_iter(column.missing_shards().iter().map(ToString::to_string));
            if !self.is_alone && !missing.is_empty() {
                let hint = match column.lane {
                    Some(_) => "",
                    None => ". Shards from unlike runners merge only under one `--lane`",
                };
                let shards = crate::words::some(missing, 8);
                column.problems.push(format!("missing shard {shards}{hint}"));
            }
        }
        let listings = self.listings.iter();
        let listings = listings.map(|id| format!("run {id} listed tests, and ran none")).collect();
        let (problems, caveats) =
            if columns.is_empty() { (listings, Vec::new()) } else { (Vec::new(), listings) };
        let tests = rows.into_iter().map(|(test, _)| test).collect();
        Report { tests, columns, details: self.details.into_list(), problems, caveats }
    }
}

fn duty_to_unselected(run: &Run, is_alone: bool) -> Duty {
    let Some(seal) = &run.seal else {
        return if run.start.is_some() { Duty::Shared } else { Duty::Unknown };
    };
    match (seal.filtered, &seal.selected) {
        (true, None) => Duty::Unknown,
        (true, Some(_)) => Duty::None,
        (false, Some(_)) if is_alone && run.shard().is_some() => Duty::None,
        (false, _) => Duty::Shared,
    }
}

impl Report {
    /// The report on one run, which does not answer for its sister shards.
    pub fn of_run(run: &Run) -> Self {
        let mut merger = Merger { is_alone: true, ..Merger::default() };
        merger.add(run);
        merger.finish()
    }

    pub fn light(&self) -> Light {
        let has = |kind: fn(Status) -> bool| self.counts().into_keys().any(kind);
        if has(Status::is_red) || self.all_problems().next().is_some() {
            Light::Red
        } else if !has(Status::ran) {
            Light::NothingRan
        } else if self.columns.iter().flat_map(|column| &column.runs).all(|run| run.sealed) {
            Light::Green
        } else {
            Light::Unvouched
        }
    }

    /// How many cells have each status.
    pub fn counts(&self) -> BTreeMap<Status, usize> {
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

    pub fn row(&self, row: usize) -> impl Iterator<Item = Cell> {
        self.columns.iter().map(move |column| column.cells[row])
    }

    pub fn detail(&self, cell: Cell) -> &Detail {
        &self.details[cell.detail as usize]
    }

    /// A test as nextest names it.
    pub fn test_name(&self, row: usize) -> String {
        format!("{} {}", self.tests[row].0, self.tests[row].1)
    }

    /// The tests that were skipped or lost somewhere, and ran on no machine.
    pub fn ran_nowhere(&self) -> Vec<usize> {
        let was_wanted = |cell: Cell| cell.status >= Status::Skip;
        let is_lost = |&row: &usize| {
            self.row(row).any(was_wanted) && !self.row(row).any(|cell| cell.status.ran())
        };
        (0..self.tests.len()).filter(is_lost).collect()
    }
}
