//! Which tests no machine would run, and which depend on a single one.

use gpugate_capabilities::Truth;
use gpugate_rules::{Marker, Planned, Rule};
use serde::Serialize;

use super::matrix::Matrix;

/// How well one test is covered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Coverage {
    /// Several machines would run it.
    Several,
    Single,
    /// No machine is known to run it.
    Uncovered,
    /// No machine would run it, and it has an `uncovered` marker.
    Declared,
    /// It has an `#[ignore]`, and so is meant to run nowhere.
    Ignored,
}

/// An undecided plan is not coverage: the test might be skipped there.
pub fn runs(plan: &Planned) -> bool {
    matches!(plan, Planned::Run | Planned::Xfail(_))
}

impl Coverage {
    pub fn of(matrix: &Matrix<'_>, row: usize) -> Self {
        match matrix.row(row).filter(|(_, plan)| runs(plan)).count() {
            0 if matches!(matrix.plans[0][row], Planned::Ignored(_)) => Self::Ignored,
            0 if declaration(matrix, row).is_some() => Self::Declared,
            0 => Self::Uncovered,
            1 => Self::Single,
            _ => Self::Several,
        }
    }

    /// The rows of the tests that have this coverage.
    pub fn rows(self, matrix: &Matrix<'_>) -> Vec<usize> {
        (0..matrix.tests.len()).filter(|&row| Self::of(matrix, row) == self).collect()
    }
}

/// Whether the condition of `rule` holds, for each device of each machine.
fn truths(matrix: &Matrix<'_>, row: usize, rule: &Rule) -> Vec<Truth> {
    let steps = |machine| matrix.planner(&matrix.tests[row], machine).steps(&[rule]);
    matrix.machines.iter().flat_map(steps).map(|step| step.truth).collect()
}

/// The test's `uncovered` marker, if it has one that applies on some machine.
pub fn declaration<'a>(matrix: &Matrix<'a>, row: usize) -> Option<&'a Rule> {
    matrix.tests[row].rules.iter().copied().find(|rule| {
        matches!(rule.marker, Marker::Uncovered(_))
            && truths(matrix, row, rule).contains(&Truth::True)
    })
}

/// A single rule that keeps the test from running on every machine, if there is one.
pub fn obstacle<'a>(matrix: &Matrix<'a>, row: usize) -> Option<&'a Rule> {
    matrix.tests[row].rules.iter().copied().find(|rule| match &rule.marker {
        marker if marker.requirement().is_some() => {
            truths(matrix, row, rule).iter().all(|it| *it == Truth::False)
        }
        Marker::Skip { .. } => truths(matrix, row, rule).iter().all(|it| *it == Truth::True),
        Marker::Gpus(count) => {
            let index = matrix.tests[row].binary_index;
            matrix.machines.iter().all(|machine| machine.seen_by(index).devices.len() < count.least)
        }
        _ => false,
    })
}
