//! The messages.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use gpugate_capabilities::driver::DeviceId;
use gpugate_rules::{Attempt, Judgement};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::files::digest;
use crate::sys::Stream;

/// A client's one message to the keeper. Its attachment is the client's surroundings, and then its
/// own variables.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TestRequest {
    pub test: String,
    pub invocation: Invocation,
    /// The client's process id, by which the keeper sees that it has been suspended.
    pub client: u32,
    /// Where in the attachment the variables start.
    pub variables_at: usize,
}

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

/// A message from the keeper to a client. The verdict comes last.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum KeeperReply {
    /// The test printed the attachment.
    Output(Stream),
    Verdict(Box<Judgement>),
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
}

/// Whether a worker serves more than one test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reuse {
    /// It does, and looks for what each test has left behind.
    Warm,
    /// It serves one. It makes none of the checks between tests, some of which the driver refuses
    /// and compute-sanitizer would then report.
    Never,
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
}

/// A function of a test binary, by its index among those of its kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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
    Unable(String),
    /// It has run a task.
    Finished(TaskReport),
}

/// What came of a task.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TaskReport {
    /// What the function did.
    pub attempt: Attempt,
    /// What it returned, if it is a fact.
    pub answer: Option<bool>,
    /// What it left behind, if the worker must not serve another test.
    pub left_behind: Option<String>,
    /// How much less device memory is free than when the worker started.
    pub memory_gone: u64,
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
