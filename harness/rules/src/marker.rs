//! What can be said of a test, in its source or in a skiplist.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use gpugate_capabilities::{Condition, Size};
use serde::{Deserialize, Serialize};

use crate::Bug;

/// One statement about a test.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Marker {
    /// Run only on devices that satisfy this.
    Requires(Condition),
    /// The number of devices.
    Gpus(GpuCount),
    /// The devices must reach each other's memory.
    Peers,
    /// The devices must be of one model.
    SameModel,
    /// Run on each device that qualifies, in turn.
    EachGpu,
    /// Do not run.
    Skip {
        /// Why not.
        reason: String,
        /// The bug that it waits on.
        bug: Option<Bug>,
    },
    /// Expect a failure.
    Xfail {
        /// Which failure.
        expected: ExpectedFailure,
        /// Whether a pass fails the run.
        strict: bool,
    },
    /// Retry a failure.
    Flaky {
        /// Which failure.
        expected: ExpectedFailure,
        /// How many attempts to make in all.
        attempts: u32,
    },
    /// Always run this many copies at once.
    Threads(NonZeroU32),
    /// Never run more copies than this.
    MaxThreads(NonZeroU32),
    /// Run one copy only.
    ThreadUnsafe {
        /// Why.
        reason: Option<String>,
    },
    /// Have the devices alone.
    Exclusive,
    /// Have a process alone.
    Isolated,
    /// Never overlap with another test that gives this name.
    Serial(String),
    /// The most device memory that the body holds at once.
    Memory {
        /// How much.
        peak: Size,
        /// The condition that a device has that much.
        fits: Condition,
    },
    /// A pass whose output holds this text is a skip.
    SkipMessage(String),
    /// The body faults the device on purpose.
    ExpectFault,
    /// Kill the body after this long.
    Timeout(Duration),
    /// Fail if device memory stays allocated.
    LeakCheck,
    /// Lift an `#[ignore]`.
    RunIgnored,
    /// It is known that no lane runs the test, for this reason.
    Uncovered(String),
}

/// How many devices a test takes: as many as qualify, from `least` up to `most`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GpuCount {
    /// The fewest that will do.
    pub least: usize,
    /// The most that it takes, if there is a bound.
    pub most: Option<usize>,
}

impl GpuCount {
    /// Just so many.
    pub const fn exactly(count: usize) -> Self {
        Self { least: count, most: Some(count) }
    }
}

/// A known failure.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ExpectedFailure {
    /// The bug behind it.
    pub bug: Bug,
    /// Text that its message holds.
    pub matches: Option<String>,
    /// How it fails. Only a `flaky` may leave this open.
    pub outcome: Option<Failure>,
    /// What is known of it.
    pub reason: Option<String>,
}

impl ExpectedFailure {
    /// Whether it also covers this fault on the device. With `matches`, the fault must be what
    /// matches: a body that says the known words may have done unknown harm as well.
    pub fn covers_fault(&self, fault: Option<&str>) -> bool {
        self.matches.as_deref().zip(fault).is_none_or(|(text, fault)| {
            fault.contains(text) || text.contains(fault) || text.contains("faulted the device")
        })
    }

    /// Whether a failure of this kind, with this message, is the known one.
    pub fn covers(&self, failure: Failure, message: &str) -> bool {
        self.outcome.is_none_or(|outcome| outcome == failure)
            && self.matches.as_ref().is_none_or(|text| message.contains(text))
    }
}

/// The ways in which a body fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// It panicked, returned an error, faulted the device or leaked.
    Fail,
    /// Its process ended.
    Crash,
    /// It ran out of time.
    Timeout,
}

impl Failure {
    /// Each of them.
    pub const ALL: [Self; 3] = [Self::Fail, Self::Crash, Self::Timeout];

    /// The word for it in markers and lists.
    pub fn word(self) -> &'static str {
        match self {
            Self::Fail => "fail",
            Self::Crash => "crash",
            Self::Timeout => "timeout",
        }
    }
}

/// A line of a file, relative to the workspace root.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The file.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// How closely a rule is aimed at a test. Of two values for one setting, the higher tier's wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    /// `mark_module!`, in a module this deep.
    Module(u8),
    /// `#[gpu_test]`.
    Function,
    /// `#[gpugate::mark]`.
    Mark,
    /// A skiplist.
    Entry,
}

/// A marker, with when it applies and where it stands.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    /// What it says.
    pub marker: Marker,
    /// When it applies, if not always.
    pub when: Option<Condition>,
    /// Where it is written.
    pub place: Place,
    /// How closely it is aimed.
    pub tier: Tier,
}

impl Rule {
    /// Its conditions.
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.marker.requirement().into_iter().chain(&self.when)
    }
}

impl Marker {
    /// What a device must satisfy for the test to run on it.
    pub fn requirement(&self) -> Option<&Condition> {
        match self {
            Self::Requires(condition) | Self::Memory { fits: condition, .. } => Some(condition),
            _ => None,
        }
    }

    /// The bug that it waits on.
    pub fn bug(&self) -> Option<&Bug> {
        match self {
            Self::Skip { bug, .. } => bug.as_ref(),
            Self::Xfail { expected, .. } | Self::Flaky { expected, .. } => Some(&expected.bug),
            _ => None,
        }
    }
}

impl fmt::Display for GpuCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.most {
            Some(most) if most == self.least => write!(f, "{most}"),
            Some(most) => write!(f, "{}..={most}", self.least),
            None => write!(f, "{}..", self.least),
        }
    }
}

impl fmt::Display for Marker {
    /// The marker in a few words, for people.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Requires(condition) => write!(f, "requires {condition}"),
            Self::Gpus(count) => write!(f, "gpus = {count}"),
            Self::Peers => f.write_str("peers"),
            Self::SameModel => f.write_str("same_model"),
            Self::EachGpu => f.write_str("each_gpu"),
            Self::Skip { reason, .. } => write!(f, "skip ({reason})"),
            Self::Xfail { expected, .. } => write!(f, "xfail ({})", expected.bug),
            Self::Flaky { expected, .. } => write!(f, "flaky ({})", expected.bug),
            Self::Threads(count) => write!(f, "threads = {count}"),
            Self::MaxThreads(count) => write!(f, "max_threads = {count}"),
            Self::ThreadUnsafe { reason: Some(reason) } => write!(f, "thread_unsafe ({reason})"),
            Self::ThreadUnsafe { reason: None } => f.write_str("thread_unsafe"),
            Self::Exclusive => f.write_str("exclusive"),
            Self::Isolated => f.write_str("isolated"),
            Self::Serial(name) => write!(f, "serial = {name:?}"),
            Self::Memory { peak, .. } => write!(f, "memory = {peak}"),
            Self::SkipMessage(text) => write!(f, "skip_message = {text:?}"),
            Self::ExpectFault => f.write_str("expect_fault"),
            Self::Timeout(limit) => write!(f, "timeout = {}", humantime::format_duration(*limit)),
            Self::LeakCheck => f.write_str("leak_check"),
            Self::RunIgnored => f.write_str("run_ignored"),
            Self::Uncovered(reason) => write!(f, "uncovered ({reason})"),
        }
    }
}
