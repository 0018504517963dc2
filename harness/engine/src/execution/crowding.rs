//! Runs a test again when others have left it no device memory.

use gpugate_capabilities::Size;
use gpugate_rules::{Failure, Outcome, RunPlan};

use super::attempt;
use super::request::{ExecRequest, Execution, Executor};
use crate::console::Console;
use crate::devices::strangers::Strangers;
use crate::protocol::MemoryUse;

/// How CUDA's libraries and the runtimes on them say that a device has no room, in lower case and
/// without what separates the words.
const NO_ROOM: [&str; 6] = [
    "outofmemory",
    "cudaerrormemoryallocation",
    "statusallocfailed",
    "cantallocatebuffer",
    "mpsmaxclientsreached",
    "mpsmaxconnectionsreached",
];

/// Whether it failed for want of room, and in no other way that running it again would hide.
fn found_no_room(Execution { attempt, .. }: &Execution) -> bool {
    let says_so = |outcome: &Outcome| {
        let Outcome::Failed(Failure::Fail | Failure::Crash, message) = outcome else {
            return false;
        };
        let letters = message.to_lowercase().replace([' ', '_', '\''], "");
        NO_ROOM.iter().any(|sign| letters.contains(sign))
    };
    let is_harmless = |outcome: &Outcome| matches!(outcome, Outcome::Passed | Outcome::Skipped(_));
    attempt.fault.is_none()
        && attempt.outcomes.iter().any(says_so)
        && attempt.outcomes.iter().all(|outcome| says_so(outcome) || is_harmless(outcome))
}

/// Executes the request. If it runs out of memory that others were shown to hold, it is executed
/// again with its devices to itself, and that result stands.
pub(super) fn execute(
    executor: &dyn Executor,
    request: &ExecRequest<'_>,
    console: &mut dyn Console,
) -> Result<Execution, Outcome> {
    let mut execution = attempt::execute(executor, request, console)?;
    if !request.needs_lease() || !found_no_room(&execution) {
        return Ok(execution);
    }
    let plan = &RunPlan { exclusive: true, ..request.plan.clone() };
    let alone = ExecRequest { plan, ..request.alone() };
    let mut notes = Vec::new();
    let mut again = |request: &ExecRequest<'_>, before: Execution| {
        let Execution { began, worker, duration, .. } = before;
        let after = attempt::execute(executor, request, console)?;
        Ok(Execution { began, worker, duration: duration + after.duration, ..after })
    };
    if execution.memory.had_company || !execution.earlier.is_empty() {
        notes.push(
            "it ran out of device memory beside other tests or their caches, so this is its result \
             with the device to itself"
                .to_owned(),
        );
        execution = again(&alone, execution)?;
    }
    let devices = &request.placements[execution.placement].devices;
    let size = request.suite.least_memory(devices);
    let devices = devices.iter().map(|&index| &request.suite.devices[index]);
    let most_taken = devices.map(|it| (Strangers::on(it), it)).max_by_key(|(it, _)| it.bytes);
    match most_taken.filter(|_| found_no_room(&execution)) {
        Some((strangers, device)) if strangers.bytes > size / 4 => {
            let who = strangers.describe(device);
            notes.push(format!("it ran out of device memory while {who}, so it was run again"));
            let memory = request.memory.max(size / 4 * 3);
            let plan = &RunPlan { memory: Some(Size(memory)), ..plan.clone() };
            execution = again(&ExecRequest { plan, memory, ..alone }, execution)?;
        }
        Some((strangers, device)) if strangers.bytes > MemoryUse::allowance(size) => {
            notes.push(strangers.describe(device));
        }
        _ => {}
    }
    if !notes.is_empty() && !found_no_room(&execution) && execution.memory.peak.is_none() {
        notes.push(
            "its peak could not be measured, so from now on it gets the device to itself. To let it \
             share, declare its peak with the `memory` marker"
                .to_owned(),
        );
        execution.is_too_large_to_share = true;
    }
    execution.notes.splice(..0, notes);
    Ok(execution)
}
