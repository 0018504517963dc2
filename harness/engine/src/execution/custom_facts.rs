//! Reads the facts that `#[gpugate::fact]` functions define.

use std::collections::BTreeSet;
use std::time::Duration;

use gpugate_capabilities::{Fact, Machine, Reading, Stack};
use gpugate_rules::{Attempt, FreshReason, Outcome, Placement, RunPlan, judge};

use super::request::{ExecRequest, Executor};
use crate::console::Captured;
use crate::error::Result;
use crate::planning::{Suite, visibility};
use crate::project::without_folders;
use crate::protocol::{Function, Variables};
use crate::run::RunFolder;
use crate::scheduler::Sharing;

/// A `#[gpugate::fact]` function.
#[derive(Debug, Clone, Copy, Hash)]
pub struct CustomFact {
    /// Its name, without `custom.`.
    pub name: &'static str,
    /// Its file and line.
    pub place: &'static str,
    /// Whether it takes a `Gpu`, and so has an answer for each device.
    pub per_device: bool,
}

/// Adds to `machine` those of the binary's facts that are `needed`.
pub(crate) fn read_custom_facts(
    (suite, executor): (&Suite, &dyn Executor),
    defined: &[CustomFact],
    (machine, needed): (&mut Machine, &BTreeSet<Fact>),
    folder: Option<&RunFolder>,
    limit: Duration,
) -> Result<()> {
    let plan = &RunPlan { timeout: Some(limit), ..RunPlan::default() };
    for (index, custom) in defined.iter().enumerate() {
        let fact = Fact::custom(custom.name);
        if !needed.contains(&fact) {
            continue;
        }
        let read = |device: Option<usize>| {
            let request = ExecRequest {
                suite,
                name: custom.name,
                plan,
                placements: &[Placement {
                    devices: Vec::from_iter(device),
                    ..Placement::default()
                }],
                function: Function::Fact(index),
                sharing: Sharing::Fresh(FreshReason::Fact),
                expects_panic: false,
                memory: 0,
                preceded_by: None,
                variables: &Variables::default(),
            };
            // Binaries that share the function's source share its answer.
            let answer = RunFolder::share(folder, (custom, device, visibility()), |known| {
                Ok(known.unwrap_or_else(|| ask(&request, executor)))
            });
            // The reason goes into records and lanes.
            let unreadable = |why: String| Reading::Unreadable(without_folders(&why));
            answer.map(|answer| answer.map_or_else(unreadable, Reading::from))
        };
        if !custom.per_device {
            machine.facts.set(fact, read(None)?);
        } else if let Stack::Absent { reason } = &machine.stack {
            machine.facts.set(fact, Reading::NotApplicable(reason.clone()));
        } else {
            for (index, device) in machine.devices.iter_mut().enumerate() {
                device.facts.set(fact.clone(), read(Some(index))?);
            }
        }
    }
    Ok(())
}

/// The function's answer, or the first line of what went wrong.
fn ask(request: &ExecRequest<'_>, executor: &dyn Executor) -> Result<bool, String> {
    // The output is dropped, since one stray line would end nextest's listing.
    let (attempt, answer) = match executor.execute(request, &mut Captured::default()) {
        Ok(execution) => (execution.attempt, execution.answer),
        Err(outcome) => (Attempt::from(outcome), None),
    };
    let judgement = judge(request.plan, &request.placements[0], &attempt);
    match (&judgement.outcome, answer) {
        (Outcome::Passed, Some(answer)) => Ok(answer),
        // The function called `skip!`.
        (Outcome::Skipped(_), _) => Ok(false),
        _ => Err(judgement.message().lines().next().unwrap_or_default().to_owned()),
    }
}
