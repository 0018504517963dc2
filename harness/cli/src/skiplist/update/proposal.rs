//! The entries that `update` proposes.

use std::collections::BTreeSet;

use gpugate_capabilities::Condition;
use gpugate_rules::{Failure, Table};

/// All of an entry apart from its tests. Failures with the same key share an entry.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryKey {
    /// A `[[mark]]` always sets `isolated`.
    pub table: Table,
    /// Its `when`, or its `requires`.
    pub condition: Option<String>,
    pub matches: Option<String>,
    pub outcome: Option<Failure>,
    /// Its reason, unless the user gives one.
    pub reason: Option<&'static str>,
}

impl EntryKey {
    pub fn new(table: Table) -> Self {
        Self { table, condition: None, matches: None, outcome: None, reason: None }
    }

    pub fn requiring(need: &Condition) -> Self {
        Self { condition: Some(need.to_string()), ..Self::new(Table::Require) }
    }
}

#[derive(Default)]
pub struct Proposal<'a> {
    pub tests: BTreeSet<&'a str>,
    /// The tests that failed because of those, if they are others.
    pub victims: BTreeSet<&'a str>,
    /// Indices of machines.
    pub failed_on: BTreeSet<usize>,
    pub passed_on: BTreeSet<usize>,
}
