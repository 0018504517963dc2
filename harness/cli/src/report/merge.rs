//! Merges runs into a matrix of tests by machines.

use std::collections::BTreeMap;

use gpugate_capabilities::Stack;
use gpugate_rules::BinaryId;
use rayon::prelude::*;

use super::cell::{Cell, SelectionState, TestStatus};
use super::column::{self, Column};
use super::model::{Report, TestRow};
use super::stress::StressCounts;
use crate::records::RunRecords;
use crate::words::first_few;

/// Which shards of a split run a report expects to be given.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum ExpectedShards {
    #[default]
    All,
    OnlyItsOwn,
}

#[derive(Debug, Default)]
pub struct Merger {
    /// Each test's cells, by the index of their column. Trailing absent cells are left out.
    tests: BTreeMap<BinaryId, BTreeMap<String, Vec<Cell>>>,
    columns: Vec<Column>,
    /// A message for each run that only listed tests.
    listings: Vec<String>,
    expected: ExpectedShards,
}

/// The report on one run. If that is a shard, the other shards do not count as missing.
pub fn single_run(run: &RunRecords) -> Report {
    let mut merger = Merger { expected: ExpectedShards::OnlyItsOwn, ..Merger::default() };
    merger.add(run);
    merger.finish()
}

impl Merger {
    pub fn add(&mut self, run: &RunRecords) {
        if run.is_listing() {
            return self.listings.push(format!("run {} listed tests, and ran none", run.id));
        }
        let index = self.columns.iter().position(|column| column.takes(run)).unwrap_or_else(|| {
            self.columns.push(Column { lane: run.lane.clone(), ..Column::default() });
            self.columns.len() - 1
        });
        let selected = run.seal.as_ref().and_then(|seal| seal.selected.as_ref());
        let unselected = self.state_of_unselected(run);
        let stack = run.machine.as_ref().map_or(&Stack::Unprobed, |machine| &machine.stack);
        run.tests.keys().for_each(|binary| _ = self.tests.entry(binary.clone()).or_default());
        let worst_by_binary = self.tests.par_iter_mut().map(|(binary, rows)| {
            let selected = selected.and_then(|selected| selected.get(binary));
            let mut worst = TestStatus::Absent;
            for (name, test) in run.tests.get(binary).into_iter().flatten() {
                let cells = rows.entry(name.clone()).or_default();
                cells.resize_with(self.columns.len(), Cell::default);
                if !test.results.is_empty() || selected.is_some_and(|it| it.contains(name)) {
                    let cell = Cell::of(test, SelectionState::Selected, stack);
                    worst = worst.max(cell.status);
                    cells[index].merge(cell);
                } else if !cells[index].was_selected {
                    cells[index].merge(Cell::of(test, unselected, stack));
                }
            }
            worst
        });
        let worst = worst_by_binary.max().unwrap_or_default();
        self.columns[index].add_run(run, worst);
    }

    fn state_of_unselected(&self, run: &RunRecords) -> SelectionState {
        let is_lone_shard = self.expected == ExpectedShards::OnlyItsOwn && run.shard().is_some();
        match &run.seal {
            None if run.start.is_none() => SelectionState::Unknown,
            Some(seal) if seal.filtered && seal.selected.is_none() => SelectionState::Unknown,
            Some(seal) if seal.selected.is_some() && (seal.filtered || is_lone_shard) => {
                SelectionState::FilteredOut
            }
            _ => SelectionState::InSomeShard,
        }
    }

    pub fn finish(mut self) -> Report {
        column::name(&mut self.columns);
        let mut columns = Vec::from_iter(self.columns.into_iter().enumerate());
        columns.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
        let (order, mut columns): (Vec<usize>, Vec<Column>) = columns.into_iter().unzip();
        let mut tests = Vec::new();
        for (binary, rows) in self.tests {
            for (name, mut cells) in rows {
                cells.resize_with(order.len(), Cell::default);
                let cells = order.iter().map(|&index| std::mem::take(&mut cells[index])).collect();
                tests.push(TestRow { binary: binary.clone(), name, cells });
            }
        }
        for (index, column) in columns.iter_mut().enumerate() {
            let statuses = tests.iter().map(|test| test.cells[index].status);
            for status in statuses.filter(|status| *status != TestStatus::Absent) {
                *column.counts.entry(status).or_default() += 1;
            }
            let mut cells = tests.iter().map(|test| &test.cells[index]);
            if let Some(cell) = cells.find(|cell| cell.status == TestStatus::MachineFailure) {
                column.sickness.get_or_insert_with(|| cell.detail.headline().to_owned());
            }
            let is_shard = column.runs.iter().any(|run| run.shard.is_some());
            if self.expected == ExpectedShards::All || !is_shard {
                column.problems.extend(column.stress.as_ref().and_then(StressCounts::problem));
            }
            let missing = Vec::from_iter(column.missing_shards().iter().map(ToString::to_string));
            if self.expected == ExpectedShards::All && !missing.is_empty() {
                let hint = match column.lane {
                    Some(_) => "",
                    None => ". To merge shards from different machines, give them one `--lane`",
                };
                column.problems.push(format!("missing shard {}{hint}", first_few(missing, 8)));
            }
        }
        let (problems, caveats) = match columns.is_empty() {
            true => (self.listings, Vec::new()),
            false => (Vec::new(), self.listings),
        };
        Report { tests, columns, problems, caveats }
    }
}
