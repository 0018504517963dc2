//! Which tests no machine would run, and which depend on a single one.

use gpugate_capabilities::Truth;
use gpugate_rules::{Marker, Planned, Rule};
use serde::Serialize;

use super::matrix::Matrix;

/// How well one test is covered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cover {
    /// Several machines would run it.
    Several,
    Single,
    /// None would, or none is known to.
    Uncovered,
    /// None would, and an `uncovered` marker says so.
    Declared,
    /// It has an `#[ignore]`, and so is meant to run nowhere.
    Ignored,
}

/// One [`Cover`] for each of a matrix's subjects.
pub struct Coverage(pub Vec<Cover>);

/// An undecided plan is not coverage: the test might be skipped there.
pub fn runs(plan: &Planned) -> bool {
    matches!(plan, Planned::Run | Planned::Xfail(_))
}

impl Coverage {
    pub fn of(matrix: &Matrix<'_>) -> Self {
        let cover = |row| match matrix.row(row).filter(|(_, plan)| runs(plan)).count() {
            0 if matches!(matrix.plans[0][row], Planned::Ignored(_)) => Cover::Ignored,
            0 if declaration(matrix, row).is_some() => Cover::Declared,
            0 => Cover::Uncovered,
            1 => Cover::Single,
            _ => Cover::Several,
        };
        Self((0..matrix.subjects.len()).map(cover).collect())
    }

    pub fn rows(&self, cover: Cover) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(move |&row| self.0[row] == cover)
    }

    pub fn undeclared(&self) -> impl Iterator<Item = usize> {
        self.rows(Cover::Uncovered)
    }
}

/// For each device of each machine, whether `rule` comes out as `truth` there.
fn comes_out(
    matrix: &Matrix<'_>,
    row: usize,
    rule: &Rule,
    truth: Truth,
) -> impl Iterator<Item = bool> {
    let subject = &matrix.subjects[row];
    let steps = matrix
        .targets
        .iter()
        .flat_map(move |target| matrix.planner(subject, target).steps(&[rule]));
    steps.map(move |step| step.truth == truth)
}

/// The test's `uncovered` marker.
pub fn declaration<'a>(matrix: &Matrix<'a>, row: usize) -> Option<&'a Rule> {
    matrix.subjects[row].rules.iter().copied().find(|rule| {
        matches!(rule.marker, Marker::Uncovered(_))
            && comes_out(matrix, row, rule, Truth::True).any(|holds| holds)
    })
}

/// The rule that keeps the test off every machine all by itself, if there is one.
pub fn obstacle<'a>(matrix: &Matrix<'a>, row: usize) -> Option<&'a Rule> {
    matrix.subjects[row].rules.iter().copied().find(|rule| match rule.marker {
        Marker::Requires(_) => comes_out(matrix, row, rule, Truth::False).all(|unmet| unmet),
        Marker::Skip { .. } => comes_out(matrix, row, rule, Truth::True).all(|applies| applies),
        Marker::Gpus(count) => {
            let index = matrix.subjects[row].index;
            matrix.targets.iter().all(|target| target.machine(index).devices.len() < count.least)
        }
        _ => false,
    })
}
