//! Runs bodies, in whichever process holds the contexts.

#[cfg_attr(not(target_os = "linux"), path = "affinity_unset.rs")]
mod affinity;
pub(crate) mod copies;
mod ending;
mod leak;
pub(crate) mod panics;

use std::cell::Cell;
use std::num::NonZeroU32;
use std::sync::RwLock;
use std::time::{Duration, Instant};

pub use ending::{Answer, Conclude, skip};
use gpugate_capabilities::driver::{Contexts, CudaError, DeviceId};
use gpugate_rules::{Attempt, Failure, Outcome};
use serde::{Deserialize, Serialize};

use crate::gpu::Device;
use crate::registry::{FACTS, TESTS};
use crate::suite::World;

/// `CUDA_ERROR_DEVICE_UNAVAILABLE`: in EXCLUSIVE_PROCESS mode, the last holder is still leaving.
const DEVICE_UNAVAILABLE: i32 = 46;
const LEAVING_TAKES: Duration = Duration::from_secs(3);

static CURRENT: RwLock<Option<&'static Stage>> = RwLock::new(None);

thread_local! {
    static HAS_ENTERED: Cell<bool> = const { Cell::new(false) };
}

/// A registered function.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Subject {
    Test(usize),
    /// Its answer comes back as an outcome: a pass for true, and a skip for false.
    Fact(usize),
}

/// What to run, and how often.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Task {
    pub subject: Subject,
    pub name: String,
    pub copies: NonZeroU32,
    pub iterations: NonZeroU32,
    pub leak_check: bool,
}

/// The leased devices of a process that runs bodies.
pub(crate) struct Stage {
    pub world: &'static World,
    pub devices: Vec<Device>,
    pub contexts: Option<Contexts>,
}

impl Stage {
    /// Creates a context on each device, given by its index in the machine and its identity.
    /// The stage is never dropped, since bodies may keep a `Gpu` in a static.
    pub fn open(
        world: &'static World,
        devices: &[(usize, DeviceId)],
    ) -> Result<&'static Self, String> {
        let ids: Vec<DeviceId> = devices.iter().map(|(_, id)| id.clone()).collect();
        let began = Instant::now();
        let contexts = loop {
            match (!ids.is_empty()).then(|| Contexts::open(&ids)).transpose() {
                Err(e)
                    if e.code() == Some(DEVICE_UNAVAILABLE) && began.elapsed() < LEAVING_TAKES =>
                {
                    std::thread::sleep(Duration::from_millis(50));
                }
                opened => break opened.map_err(|e| format!("cannot create a context: {e}"))?,
            }
        };
        let describe = |contexts: &Contexts| {
            let device = |(at, (index, id)): (usize, &(usize, DeviceId))| Device {
                world,
                index: *index,
                ordinal: contexts.ordinal(at),
                uuid: id.mask_entry(),
            };
            devices.iter().enumerate().map(device).collect()
        };
        let devices = contexts.as_ref().map(describe).unwrap_or_default();
        panics::install_hook();
        Ok(Box::leak(Box::new(Self { world, devices, contexts })))
    }

    /// The stage of the running test.
    pub fn current() -> Option<&'static Self> {
        *CURRENT.read().expect("no holder panics")
    }

    /// Makes the first device's context current, once for each thread: a body may switch to
    /// another context, and must not be switched back.
    pub fn enter(&self) -> Result<(), CudaError> {
        match &self.contexts {
            Some(contexts) if !HAS_ENTERED.replace(true) => contexts.make_current(0),
            _ => Ok(()),
        }
    }

    /// Runs the task, and waits for whatever it left running on the devices.
    pub fn execute(&'static self, task: &Task) -> Attempt {
        *CURRENT.write().expect("no holder panics") = Some(self);
        let attempt = match self.contexts.as_ref().filter(|_| task.leak_check) {
            Some(contexts) => leak::check(contexts, || self.iterate(task)),
            None => self.iterate(task),
        };
        *CURRENT.write().expect("no holder panics") = None;
        attempt
    }

    fn iterate(&'static self, task: &Task) -> Attempt {
        let subject = task.subject;
        let body = move || match self.enter() {
            Ok(()) => subject.run(),
            Err(error) => Some(Outcome::NotRun(format!("the context cannot be used: {error}"))),
        };
        let mut outcomes = Vec::new();
        for _ in 0..task.iterations.get() {
            outcomes =
                copies::run(&task.name, task.copies.get() as usize, self.contexts.is_some(), body);
            if outcomes.iter().any(|outcome| *outcome != Outcome::Passed) {
                break;
            }
        }
        outcomes.dedup();
        outcomes.splice(..0, panics::take_inexcusable().map(Outcome::NotRun));
        // `join` tells only that a thread panicked, so what it said is added, for `matches`.
        let elsewhere = panics::take_from_other_threads();
        for outcome in &mut outcomes {
            if let Outcome::Failed(Failure::Fail, message) = outcome {
                message.push_str(&elsewhere);
            }
        }
        let fault = self.contexts.as_ref().and_then(|contexts| contexts.synchronize().err());
        Attempt { outcomes, fault: fault.map(|error| error.name().to_string()) }
    }
}

impl Subject {
    fn run(self) -> Option<Outcome> {
        match self {
            Self::Test(index) => {
                let item = TESTS[index]();
                ending::observe(item.body, item.should_panic)
            }
            Self::Fact(index) => {
                let read = FACTS[index]().read;
                ending::observe(
                    || {
                        read().map(|holds| {
                            if !holds {
                                skip(String::new())
                            }
                        })
                    },
                    None,
                )
            }
        }
    }
}
