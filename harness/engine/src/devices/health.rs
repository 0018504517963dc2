//! The troubles of a run's devices, in a file that all of its processes read.

use std::fs;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, SystemTime};

use gpugate_capabilities::probe::FailedTrial;
use gpugate_rules::{Outcome, ProblemKind, ProblemRecord};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::files::{lock, replace_file};
use crate::lease::queue::DeviceKey;
use crate::planning::Suite;
use crate::probing::prober_for;
use crate::protocol::StartFailure;
use crate::sys;

const TROUBLES: &str = "troubles";

#[derive(Debug, Serialize, Deserialize)]
struct Trouble {
    device: DeviceKey,
    problem: ProblemRecord,
    /// Whether a process has taken it on to fail the run.
    is_reported: bool,
}

/// The troubles that were known at one moment.
pub(crate) struct Troubles<'a> {
    suite: &'a Suite,
    known: Vec<Trouble>,
}

impl<'a> Troubles<'a> {
    pub fn of(suite: &'a Suite) -> Self {
        // A run that has had no trouble has no such file.
        let bytes = suite.lock_folder.as_ref().and_then(|it| fs::read(it.join(TROUBLES)).ok());
        let known = bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { suite, known: known.unwrap_or_default() }
    }

    /// The first trouble of this kind with any of the `devices`.
    pub fn find(&self, kind: ProblemKind, devices: &[usize]) -> Option<&ProblemRecord> {
        let is_among = |key| devices.iter().any(|&at| self.suite.devices[at].slots.device == key);
        let found = self.known.iter().find(|it| it.problem.kind == kind && is_among(&*it.device));
        found.map(|trouble| &trouble.problem)
    }

    /// Why one of the `devices` is out of the run, if one is.
    pub fn sickness(&self, devices: &[usize]) -> Option<String> {
        self.find(ProblemKind::SickDevice, devices).map(|problem| problem.text.clone())
    }
}

/// Changes the file while other processes wait.
fn update<T: Default>(suite: &Suite, change: impl FnOnce(&mut Troubles<'_>) -> T) -> Result<T> {
    let Some(folder) = &suite.lock_folder else { return Ok(T::default()) };
    sys::create_private(folder).context("create", folder)?;
    let (path, _lock) = (folder.join(TROUBLES), lock(&folder.join("troubles.lock"))?);
    let mut troubles = Troubles::of(suite);
    let result = change(&mut troubles);
    replace_file(&path, &serde_json::to_vec(&troubles.known).context("write", &path)?)?;
    Ok(result)
}

/// Adds a problem with a device, unless the device has one of that kind already.
pub(crate) fn add(suite: &Suite, device: usize, problem: ProblemRecord) -> Result<()> {
    update(suite, |troubles| {
        if troubles.find(problem.kind, &[device]).is_none() {
            let device = suite.devices[device].slots.device.clone();
            troubles.known.push(Trouble { device, problem, is_reported: false });
        }
    })
}

/// The problems that no process has reported yet. The caller must do that.
pub(crate) fn take_unreported(suite: &Suite) -> Result<Vec<ProblemRecord>> {
    if Troubles::of(suite).known.iter().all(|trouble| trouble.is_reported) {
        return Ok(Vec::new());
    }
    update(suite, |troubles| {
        let unreported = troubles.known.iter_mut().filter_map(|trouble| {
            (!std::mem::replace(&mut trouble.is_reported, true)).then(|| trouble.problem.clone())
        });
        unreported.collect()
    })
}

/// A check of some devices, each of which must make a context and run a small kernel.
pub(crate) struct Examination<'a> {
    pub suite: &'a Suite,
    pub devices: &'a [usize],
    /// When the test or the worker began whose failure calls for it.
    pub since: SystemTime,
    pub limit: Duration,
}

impl Examination<'_> {
    /// Takes the devices that fail out of the run, if the suspicion `still_holds` by then.
    pub fn run(self, still_holds: impl FnOnce() -> bool) -> Result<()> {
        let (suite, asked) = (self.suite, SystemTime::now());
        let Some(folder) = &suite.lock_folder else { return Ok(()) };
        sys::create_private(folder).context("create", folder)?;
        let _one_at_a_time = lock(&folder.join("examination.lock"))?;
        let stamp = |at: usize| folder.join(format!("examined-{}", suite.devices[at].slots.device));
        let troubles = Troubles::of(suite);
        // Tests often fail together, and a trial that began after they had does for them all.
        let is_due = |&at: &usize| {
            let began = fs::read(stamp(at)).ok().and_then(|it| serde_json::from_slice(&it).ok());
            troubles.sickness(&[at]).is_none() && began < Some(asked)
        };
        let due = (0..suite.devices.len()).filter(is_due);
        let (own, others): (Vec<_>, Vec<_>) = due.partition(|at| self.devices.contains(at));
        let began = serde_json::to_vec(&SystemTime::now()).expect("a time is plain data");
        let try_out = |devices: &[usize], limit| {
            let run_path = suite.run_path.clone();
            let prober = prober_for(move |child| run_path.apply(child), limit);
            let ids = Vec::from_iter(devices.iter().map(|&at| suite.devices[at].id));
            Vec::from_iter(devices.iter().copied().zip(prober.try_devices(&ids)))
        };
        let trials = std::thread::scope(|scope| {
            // A driver that hangs takes every device with it. So if this trial is slow, the others
            // are tried in the second half of its time, and the run meets only one deadline.
            let (running, watched) = channel::<()>();
            let (half, others) = (self.limit / 2, &others[..]);
            let is_slow = move || watched.recv_timeout(half) == Err(RecvTimeoutError::Timeout);
            let of_others =
                scope.spawn(move || try_out(if is_slow() { others } else { &[] }, half));
            let of_own = try_out(&own, self.limit);
            drop(running);
            [of_own, of_others.join().expect("a trial does not panic")].concat()
        });
        if !still_holds() {
            return Ok(());
        }
        for (at, trial) in trials {
            if let Some(FailedTrial { problem, is_sick: true }) = trial {
                let label = &suite.devices[at].label;
                let xids = xid_note(suite, at, self.since).map(|note| format!(". {note}"));
                let (cause, xids) = (problem.cause, xids.unwrap_or_default());
                let text = format!("{label} is sick, and was taken out of the run: {cause}{xids}");
                let kind = ProblemKind::SickDevice;
                add(suite, at, ProblemRecord { kind, text, fix: problem.fix })?;
            }
            replace_file(&stamp(at), &began)?;
        }
        Ok(())
    }
}

/// The Xid errors that a device has reported since `time`, in words.
pub(crate) fn xid_note(suite: &Suite, device: usize, time: SystemTime) -> Option<String> {
    let device = &suite.devices[device];
    let mut xids = device.monitor()?.xids_since(time);
    xids.sort_unstable();
    xids.dedup();
    let xids = Vec::from_iter(xids.iter().map(u64::to_string)).join(", ");
    (!xids.is_empty()).then(|| format!("NVML reported Xid {xids} on {}", device.label))
}

/// The outcome of a test whose process, begun at `since`, got no context on these `devices`. It is
/// the machine's failure if they are sick, or busy for now.
pub(crate) fn start_failed(
    suite: &Suite,
    devices: &[usize],
    since: SystemTime,
    failure: StartFailure,
) -> Outcome {
    match failure {
        StartFailure::Other(why) => Outcome::NotRun(why),
        StartFailure::Context(error) if error.is_device_busy() => {
            let label = suite.labels(devices);
            Outcome::MachineFailure(format!("{label} refuses a context: {error}"))
        }
        StartFailure::Context(error) => {
            let limit = suite.start_limit;
            // Whatever becomes of the examination, this test fails.
            Examination { suite, devices, since, limit }.run(|| true).ok();
            let unexplained = || Outcome::NotRun(format!("cannot create a context: {error}"));
            Troubles::of(suite).sickness(devices).map_or_else(unexplained, Outcome::MachineFailure)
        }
    }
}
