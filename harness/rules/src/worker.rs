//! The record of a worker process, and why workers are replaced.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::test::BinaryId;

/// A moment, in microseconds since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub u64);

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(
            time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_micros() as u64),
        )
    }
}

impl Timestamp {
    /// The time from `earlier` to this.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }
}

/// The life of one worker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerRecord {
    /// Its binary.
    pub binary: BinaryId,
    /// Its process id.
    pub id: u32,
    /// Its devices, as indices in the machine.
    pub devices: Vec<usize>,
    /// When it was asked for.
    pub asked: Timestamp,
    /// When it had its lease, and its process was started.
    pub started: Timestamp,
    /// When it had its contexts.
    pub ready: Timestamp,
    /// When it stopped taking tests.
    pub ended: Timestamp,
    /// How many tests it ran.
    pub tests: u32,
    /// The last of them.
    pub last_test: Option<String>,
    /// Why it ended.
    pub end: WorkerEnd,
}

/// Why a worker ended.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerEnd {
    /// No test was left for it, or others needed its device.
    Retired,
    /// It was started for one test alone.
    SingleUse(FreshReason),
    /// Its last test left it unfit for another.
    Replaced(Leftover),
}

/// Why a test gets a process of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FreshReason {
    /// A marker or a setting asks for that.
    Isolated,
    /// It has an xfail that could not be told from the damage of another test's failure.
    VagueXfail,
    /// It is being run again, to retry or to diagnose a failure.
    Rerun,
    /// It is a custom fact.
    Fact,
}

/// What a test left behind for the next one to trip over.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Leftover {
    /// It failed, crashed or ran out of time.
    Failure,
    /// It passed or skipped, but some thread unwound, which may have poisoned a lock.
    Panic,
    /// A fault on the device.
    Fault,
    /// A change to the variable of this name.
    Variable(String),
    /// A changed working directory.
    WorkingDirectory,
    /// A closed or redirected output, or printing after the test had ended.
    Output,
    /// A child process.
    ChildProcess,
    /// A change in this setting of a context or a memory pool.
    Setting(String),
    /// A busy thread, with its name if it has one.
    Thread(Option<String>),
    /// Much device memory.
    Memory,
}

impl fmt::Display for Leftover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failure => f.write_str("a failure"),
            Self::Panic => f.write_str("a panic or a `skip!`"),
            Self::Fault => f.write_str("a fault on the device"),
            Self::Variable(name) => write!(f, "a change to the variable `{name}`"),
            Self::WorkingDirectory => f.write_str("a changed working directory"),
            Self::Output => f.write_str("a closed, redirected or still busy output"),
            Self::ChildProcess => f.write_str("a child process"),
            Self::Setting(what) => write!(f, "a change in {what}"),
            Self::Thread(Some(name)) => write!(f, "the busy thread `{name}`"),
            Self::Thread(None) => f.write_str("a busy thread with no name"),
            Self::Memory => f.write_str("device memory that stayed allocated"),
        }
    }
}
