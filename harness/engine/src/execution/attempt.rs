//! One execution of a test, with all that its output, the sanitizer and its devices add to it.

use std::time::SystemTime;

use gpugate_rules::{Failure, Harness, Outcome, Placement, RunPlan, SanitizerTool, judge};

use super::request::{ExecRequest, Execution, Executor};
use super::skip_message::SkipWatch;
use super::{libtest_output, placing, serial};
use crate::console::{Console, Tail};
use crate::devices::health::{self, Examination, Troubles};
use crate::planning::Nesting;

/// The faults that only a kernel's own mistake gives.
const KERNEL_FAULTS: [&str; 4] = [
    "CUDA_ERROR_ASSERT",
    "CUDA_ERROR_ILLEGAL_ADDRESS",
    "CUDA_ERROR_ILLEGAL_INSTRUCTION",
    "CUDA_ERROR_MISALIGNED_ADDRESS",
];

pub(super) fn execute(
    executor: &dyn Executor,
    request: &ExecRequest<'_>,
    console: &mut dyn Console,
) -> Result<Execution, Outcome> {
    let locks = serial::lock(request, console)?;
    let (asked, mut tail) = (SystemTime::now(), Tail::new(console));
    let mut watch = SkipWatch::new(&mut tail, &request.plan.skip_messages);
    let mut execution = placing::execute(executor, request, &mut watch)?;
    drop(locks);

    let is_unseen = !request.plan.skip_messages.is_empty()
        && !executor.relays_output()
        && request.suite.nesting == Nesting::TopLevel;
    let unseen = "its output cannot be searched for its `skip_message` without isolation";
    let skip = watch.found.or_else(|| is_unseen.then(|| unseen.to_owned()));
    let printed = execution.printed_its_error.then(|| tail.text());
    let error = printed.as_deref().and_then(libtest_output::printed_error);
    for outcome in &mut execution.attempt.outcomes {
        match (&mut *outcome, &skip, &error) {
            (Outcome::Passed, Some(why), _) => *outcome = Outcome::Skipped(why.clone()),
            (Outcome::Failed(Failure::Fail, message), _, Some(error)) => {
                *message = format!("{error}\n{message}");
            }
            _ => {}
        }
    }
    add_finding(request, &mut execution);
    check_devices(request, &mut execution, asked, console);
    Ok(execution)
}

fn add_finding(request: &ExecRequest<'_>, execution: &mut Execution) {
    let Some(mut finding) = execution.finding.take() else { return };
    let attempt = &mut execution.attempt;
    let tool = request.suite.sanitizer.as_ref().map(|sanitizer| sanitizer.tool);
    // memcheck ends the context, so the fault and the body's own failure are part of its finding.
    if let (Outcome::Failed(_, text), Some(SanitizerTool::Memcheck)) = (&mut finding, tool) {
        if request.plan.expect_fault && attempt.fault.is_some() {
            return;
        }
        attempt.fault = None;
        attempt.outcomes.retain(|outcome| {
            let Outcome::Failed(Failure::Fail, message) = outcome else { return true };
            *text += &format!("\nThe test then failed: {message}");
            false
        });
    }
    attempt.outcomes.insert(0, finding);
}

/// Tries the devices after a result that could be their fault, and makes it the machine's failure
/// if one of them is sick.
fn check_devices(
    request: &ExecRequest<'_>,
    execution: &mut Execution,
    asked: SystemTime,
    console: &mut dyn Console,
) {
    let (suite, attempt) = (request.suite, &execution.attempt);
    let has_passed =
        attempt.fault.is_none() && attempt.outcomes.iter().all(|it| *it == Outcome::Passed);
    if has_passed || suite.nesting == Nesting::InsideTest {
        return;
    }
    let own = &request.placements[execution.placement].devices;
    let devices = match own.is_empty() && suite.harness != Harness::Gpugate {
        // A plain test that asks for no device may use any.
        true => Vec::from_iter(0..suite.devices.len()),
        false => own.clone(),
    };
    let has_answered = execution.was_synchronized
        && !own.is_empty()
        && attempt.fault.as_deref().is_none_or(|fault| KERNEL_FAULTS.contains(&fault));
    let was_stopped = attempt.outcomes.contains(&Outcome::Interrupted);
    let is_suspect = !(has_answered || was_stopped || devices.is_empty());
    if is_suspect || attempt.fault.is_some() && !request.plan.expect_fault {
        execution.notes.extend(own.iter().filter_map(|&at| health::xid_note(suite, at, asked)));
    }
    if is_suspect && Troubles::of(suite).sickness(&devices).is_none() {
        let (plan, placement) =
            (&RunPlan::default(), Placement { devices: devices.clone(), ..Placement::default() });
        let examined = ExecRequest { plan, placements: &[placement], ..*request }
            .lease(console)
            .and_then(|_lease| {
                let examination = Examination {
                    suite,
                    devices: &devices,
                    since: asked,
                    limit: suite.start_limit,
                };
                let unchecked =
                    |error| Outcome::NotRun(format!("cannot check the device: {error}"));
                examination.run(|| true).map_err(unchecked)
            });
        // Unchecked, the result might be excused although the machine is to blame.
        execution.attempt.outcomes.extend(examined.err());
    }
    if let Some(sickness) = Troubles::of(suite).sickness(&devices) {
        let placement = &Placement::default();
        let own = judge(&RunPlan::default(), placement, &execution.attempt).message();
        execution.notes.push(format!("the test itself said: {own}"));
        execution.attempt = Outcome::MachineFailure(sickness).into();
    }
}
