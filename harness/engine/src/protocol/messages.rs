//! The messages between a pool and its workers.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use gpugate_capabilities::driver::{CudaError, DeviceId, PoolSettings};
use gpugate_rules::{Activity, Attempt, Leftover};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::files::digest;

/// How a test was asked for.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Invocation {
    pub ignored: IgnoredTests,
    /// Whether nextest is trying it again.
    pub is_retry: bool,
}

/// What libtest's flags say of `#[ignore]`d tests.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum IgnoredTests {
    #[default]
    LeftOut,
    /// `--include-ignored`.
    Included,
    /// `--ignored`.
    Only,
}

/// The first message to a worker. Its attachment is the machine and the named conditions, as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub struct WorkerSetup {
    /// The build that the plans were made for.
    pub stamp: BuildStamp,
    /// Whether it may serve more than one test.
    pub reuse: Reuse,
    /// The lock that keeps its lease alive, if it has devices.
    pub lease: Option<PathBuf>,
    /// The devices to create contexts on.
    pub devices: Vec<LeasedDevice>,
    /// The variables that tests may leave changed.
    pub keep_env: Vec<String>,
    /// Whether to count what each test gives the devices to do.
    pub activity: bool,
}

/// Whether a worker serves more than one test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reuse {
    /// It does, and looks for what each test has left behind.
    Warm,
    /// It serves one. It makes none of the checks between tests, some of which the driver refuses
    /// and compute-sanitizer would then report.
    Never,
    /// It runs many at once, as libtest does, and looks for nothing.
    Concurrent,
}

/// A device that a test has been given.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeasedDevice {
    /// Its index in the machine.
    pub index: usize,
    /// Its identity.
    pub id: DeviceId,
}

/// A message to a worker that is ready.
#[derive(Debug, Serialize, Deserialize)]
pub enum ToWorker {
    /// Run this. The attachment is the test's own variables.
    Run(Task),
    /// Exit.
    Exit,
}

/// What to run, and how often.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Task {
    /// The function.
    pub function: Function,
    /// Its name.
    pub name: String,
    /// How many copies run at once.
    pub copies: NonZeroU32,
    /// How many times each copy runs.
    pub iterations: NonZeroU32,
    /// Whether it fails if device memory stays allocated.
    pub leak_check: bool,
    /// Whether it is expected to panic, so that a panic does not count as left behind.
    pub expects_panic: bool,
}

/// A function of a test binary, by its index among those of its kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Function {
    /// A test's body.
    Test(usize),
    /// A `#[gpugate::fact]`.
    Fact(usize),
}

/// A message from a worker.
#[derive(Debug, Serialize, Deserialize)]
pub enum FromWorker {
    /// It holds its contexts.
    Ready,
    /// It cannot start, for this reason.
    Unable(StartFailure),
    /// It has run a task.
    Finished(Function, TaskReport),
    /// Its exit handlers have run. Only the driver's teardown is left, which no one need wait for.
    Exiting,
}

/// Why a process cannot run bodies.
#[derive(Debug, Serialize, Deserialize)]
pub enum StartFailure {
    /// The driver gave it no context.
    Context(CudaError),
    /// Anything else.
    Other(String),
}

/// What came of a task.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskReport {
    /// What the function did.
    pub attempt: Attempt,
    /// What it returned, if it is a fact.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<bool>,
    /// Whether it returned an error that it could only print, as a plain `#[test]` does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub printed_its_error: bool,
    /// What it gave the devices to do, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
    /// Something that it left behind and that no worker may keep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leftover: Option<Leftover>,
    /// What else the worker now has that it did not start with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub acquired: Vec<Acquired>,
}

/// Something that a worker may keep, if it turns out to be the set-up of the suite's runtime.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Acquired {
    /// A busy thread, with its name if it has one.
    Thread(Option<String>),
    /// Changed settings of the memory pools.
    PoolSettings(Vec<PoolSettings>),
    /// Device memory.
    Memory(MemoryUse),
}

/// The device memory that a worker has taken since it started, in bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemoryUse {
    /// How much.
    pub taken: u64,
    /// Whether that could only be measured for the whole device, and so includes other processes.
    pub is_device_wide: bool,
    /// How much of the device is still free.
    pub free: u64,
}

impl MemoryUse {
    /// A generous figure for what a context takes of a device's memory.
    pub const CONTEXT: u64 = 768 << 20;

    /// How much any worker may keep of a device of this size, with no questions asked.
    pub fn allowance(device_memory: u64) -> u64 {
        (device_memory / 8).min(1 << 30)
    }
}

/// Tells one build of a program from the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BuildStamp(u64);

impl BuildStamp {
    /// The stamp of the program as it is now.
    pub fn of(program: &Path) -> Result<Self> {
        let file = program.metadata().context("find the test binary", program)?;
        let changed = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(Self(digest((program, file.len(), changed))))
    }

    /// Refuses a stamp of another build than this process's. A plan names tests by their indices,
    /// which hold for one build only.
    pub fn check_own(self) -> Result<(), String> {
        let own = std::env::current_exe().ok().and_then(|program| Self::of(&program).ok());
        let rebuilt = || "the test binary was rebuilt during the run: run it again".to_owned();
        (own == Some(self)).then_some(()).ok_or_else(rebuilt)
    }
}
