//! Finds out whether a test that failed in a used worker was hurt by an earlier one.

use std::sync::Arc;

use gpugate_rules::{Diagnosis, Outcome, judge};

use super::attempt;
use super::request::{EarlierTest, ExecRequest, Executor};
use crate::console::{Console, Tail};

/// How many of the tests before a failure are tried as its cause. A runtime that queues its launches
/// sends them with the next test that reads anything back, which is seldom far.
const REPLAYED: usize = 4;

/// Runs the test again, alone and then after each of the last few `earlier` tests. Whatever comes
/// of that, the failure stands.
pub(super) fn diagnose(
    executor: &dyn Executor,
    alone: &ExecRequest<'_>,
    earlier: &[Arc<EarlierTest>],
    console: &mut dyn Console,
) -> Option<Diagnosis> {
    let mut fails = |preceded_by| {
        let request = ExecRequest { preceded_by, ..*alone };
        let execution = attempt::execute(executor, &request, &mut Tail::muted(console)).ok()?;
        match judge(alone.plan, &alone.placements[0], &execution.attempt).outcome {
            Outcome::Passed => Some(false),
            Outcome::Failed(..) => Some(true),
            _ => None,
        }
    };
    if fails(None)? {
        return Some(Diagnosis::FailsAlone);
    }
    let name = |test: &Arc<EarlierTest>| test.task.name.clone();
    let mut suspects = earlier.iter().rev().take(REPLAYED);
    // Twice, so that a flaky test seldom gets another one blamed.
    let culprit = suspects.find(|&test| (0..2).all(|_| fails(Some(test)) == Some(true))).map(name);
    Some(Diagnosis::PassesAlone { after: earlier.iter().map(name).collect(), culprit })
}
