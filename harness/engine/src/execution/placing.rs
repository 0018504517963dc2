//! Finds a test devices that work and that have room for it.

use std::time::{Duration, Instant};

use gpugate_rules::{Outcome, Placement, ProblemKind, ProblemRecord, RunPlan};

use super::request::{ExecRequest, Execution, Executor, wait_for};
use crate::console::{Caller, Console};
use crate::devices::health::{self, Troubles};
use crate::devices::strangers::Strangers;
use crate::lease::Lease;
use crate::lease::queue::ClaimKind;
use crate::protocol::MemoryUse;
use crate::sys::Stream;
use crate::variable;

const RETRY_EVERY: Duration = Duration::from_millis(100);

/// Executes the request on one of its placements. Sick devices are passed over. If other programs
/// are in the way on all the rest, this waits for them, once in a run and for a bounded time.
pub(super) fn execute(
    executor: &dyn Executor,
    request: &ExecRequest<'_>,
    console: &mut dyn Console,
) -> Result<Execution, Outcome> {
    if !request.needs_lease() {
        return executor.execute(request, console);
    }
    let (suite, mut blocked_since) = (request.suite, None);
    let devices = |at: usize| &request.placements[at].devices[..];
    for tries in 0.. {
        let troubles = Troubles::of(suite);
        let is_healthy = |&at: &usize| troubles.sickness(devices(at)).is_none();
        let healthy = Vec::from_iter((0..request.placements.len()).filter(is_healthy));
        if healthy.is_empty() {
            return Err(Outcome::MachineFailure(troubles.sickness(devices(0)).unwrap_or_default()));
        }
        let mut chosen = match blocked_since {
            None if healthy.len() == 1 && request.memory == 0 => healthy.clone(),
            _ => with_room(request, &healthy),
        };
        let mut refusal = None;
        if !chosen.is_empty() {
            // After a refusal it tries each in turn, alone, so that only other programs can be
            // the cause of the next.
            let is_alone = blocked_since.is_some();
            if is_alone {
                chosen = vec![chosen[tries % chosen.len()]];
            }
            let mut watched = UntilSick { console, request, chosen: &chosen };
            match execute_on(executor, request, &chosen, is_alone, &mut watched) {
                Err(Outcome::MachineFailure(why)) => refusal = Some(why),
                Err(Outcome::Interrupted) => {}
                result => return result,
            }
            console.until_resumed()?;
            let troubles = Troubles::of(suite);
            if chosen.iter().any(|&at| troubles.sickness(devices(at)).is_some()) {
                continue;
            }
        }
        let is_first = blocked_since.is_none();
        let waited = blocked_since.get_or_insert_with(Instant::now).elapsed();
        let has_waited =
            |&at: &usize| troubles.find(ProblemKind::FullDevice, devices(at)).is_some();
        let is_overdue = waited > suite.device_wait || healthy.iter().all(has_waited);
        if is_overdue && tries >= healthy.len() {
            return Err(give_up(request, &healthy, refusal));
        }
        if is_first && !is_overdue && refusal.is_none() {
            console.notice(&format!("{} waits, as {}", request.name, holders(request, &healthy)));
        }
        if !is_overdue {
            std::thread::sleep(RETRY_EVERY);
        }
        console.until_resumed()?;
    }
    unreachable!("the tries do not run out")
}

/// Those of the placements on which other programs leave room for the test. Any that they have
/// half filled are left out if there are others, since the test may need more than is known.
fn with_room(request: &ExecRequest<'_>, placements: &[usize]) -> Vec<usize> {
    let leaving = |wanted: &dyn Fn(u64) -> u64| {
        let has_room = |&index: &usize| {
            let device = &request.suite.devices[index];
            let (held, all) = (Strangers::on(device).bytes, device.slots.memory);
            // A display holds a little of many a device, and will not leave.
            held <= MemoryUse::allowance(all) || held + wanted(all) <= all
        };
        let suits = |&at: &usize| request.placements[at].devices.iter().all(has_room);
        Vec::from_iter(placements.iter().copied().filter(suits))
    };
    let needed = request.memory + MemoryUse::CONTEXT;
    // A peak that was only learnt keeps no test from trying: it may size itself to what is free.
    let least = if request.plan.memory.is_some() { needed } else { MemoryUse::CONTEXT };
    let wishes: [&dyn Fn(u64) -> u64; 3] = [&|all| needed.max(all / 2), &|_| needed, &|_| least];
    wishes.into_iter().map(leaving).find(|found| !found.is_empty()).unwrap_or_default()
}

/// Who holds how much of these placements' devices, in words.
fn holders(request: &ExecRequest<'_>, placements: &[usize]) -> String {
    let mut devices =
        Vec::from_iter(placements.iter().flat_map(|&at| &request.placements[at].devices));
    devices.sort();
    devices.dedup();
    let devices = devices.into_iter().map(|&index| &request.suite.devices[index]);
    let taken =
        devices.map(|it| (Strangers::on(it), it)).filter(|(strangers, _)| strangers.bytes > 0);
    Vec::from_iter(taken.map(|(strangers, device)| strangers.describe(device))).join("; ")
}

fn give_up(request: &ExecRequest<'_>, placements: &[usize], refusal: Option<String>) -> Outcome {
    let (suite, kind) = (request.suite, ProblemKind::FullDevice);
    let with_refusal = |holders: String| {
        let causes = refusal.iter().cloned().chain(Some(holders).filter(|it| !it.is_empty()));
        format!("tests found no room, as {}", Vec::from_iter(causes).join("; "))
    };
    let fix = format!(
        "Stop those programs, or give this job a GPU of its own. {} sets how long gpugate waits for \
         them, which was {}",
        variable::DEVICE_WAIT,
        humantime::format_duration(suite.device_wait)
    );
    for &at in placements {
        let (text, fix) = (with_refusal(holders(request, &[at])), fix.clone());
        // Whether or not that is noted, this test fails.
        health::add(suite, request.placements[at].devices[0], ProblemRecord { kind, text, fix })
            .ok();
    }
    Outcome::MachineFailure(with_refusal(holders(request, placements)))
}

/// Executes the request on one of the `chosen` placements, with its memory reserved.
fn execute_on(
    executor: &dyn Executor,
    request: &ExecRequest<'_>,
    chosen: &[usize],
    is_alone: bool,
    console: &mut dyn Console,
) -> Result<Execution, Outcome> {
    let placement = |&at: &usize| request.placements[at].clone();
    let placements: Vec<Placement> = chosen.iter().map(placement).collect();
    for &device in placements.iter().flat_map(|placement| &placement.devices) {
        // The first call starts it, so that it is there to measure the test's process.
        request.suite.devices[device].monitor();
    }
    let mut request = ExecRequest { placements: &placements, ..*request };
    let reservation = if is_alone { None } else { reserve(&request, console)? };
    let first = reservation.as_ref().map_or(0, Lease::choice);
    if reservation.is_some() {
        request.placements = &placements[first..=first];
    }
    // Taking the device sends idle workers away, and their caches with them.
    let exclusive = is_alone || reservation.as_ref().is_some_and(|lease| !lease.fits);
    let plan = exclusive.then(|| RunPlan { exclusive, ..request.plan.clone() });
    request.plan = plan.as_ref().unwrap_or(request.plan);
    let execution = executor.execute(&request, console)?;
    Ok(Execution { placement: chosen[first + execution.placement], ..execution })
}

/// Waits until the test's memory is set aside on one of its placements, if it is known to need much.
fn reserve(request: &ExecRequest<'_>, console: &mut dyn Console) -> Result<Option<Lease>, Outcome> {
    if request.memory == 0 || request.plan.exclusive {
        return Ok(None);
    }
    let Some(mut claim) = request.alone().claim() else { return Ok(None) };
    // Its test may need a new worker.
    claim.kind = ClaimKind::Reservation { bytes: request.memory + MemoryUse::CONTEXT };
    let devices = request.placements.iter().flat_map(|placement| &placement.devices);
    for (slots, &index) in claim.choices.iter_mut().flatten().zip(devices) {
        slots.memory -= Strangers::on(&request.suite.devices[index]).bytes;
    }
    wait_for(&claim, console).map(Some)
}

/// A console whose caller also goes when every chosen placement has a sick device. That ends the
/// wait for a lease, and any body that is stuck in the driver.
struct UntilSick<'a> {
    console: &'a mut dyn Console,
    request: &'a ExecRequest<'a>,
    chosen: &'a [usize],
}

impl Console for UntilSick<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.console.output(stream, bytes);
    }

    fn notice(&mut self, text: &str) {
        self.console.notice(text);
    }

    fn caller(&mut self) -> Caller {
        let troubles = Troubles::of(self.request.suite);
        let is_sick =
            |&at: &usize| troubles.sickness(&self.request.placements[at].devices).is_some();
        if self.chosen.iter().all(is_sick) { Caller::Gone } else { self.console.caller() }
    }
}
