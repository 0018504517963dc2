//! A plan, and its parts.

use std::fmt;
use std::num::NonZeroU32;
use std::time::Duration;

use gpugate_capabilities::{Fact, Size};
use serde::{Deserialize, Serialize};

use crate::{Bug, ExpectedFailure, Place};

/// What is to be done with a test on a machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plan {
    /// Run it.
    Run(RunPlan),
    /// Skip it.
    Skip(Reason),
    /// A fact that it depends on could not be read. In a run, it fails.
    Undecided(Reason),
    /// Fail it at once: the stack is broken, or a guard does not hold.
    Refuse(Reason),
}

/// Why a test does not run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    /// The clause and the value seen.
    pub text: String,
    /// Where the rule stands, if a rule is behind it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
    /// The bug that a skip waits on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bug: Option<Bug>,
    /// The facts that settled it.
    #[serde(skip)]
    pub facts: Vec<Fact>,
}

impl Reason {
    /// A reason with no rule behind it.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), place: None, bug: None, facts: Vec::new() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        self.bug.iter().try_for_each(|bug| write!(f, " [{bug}]"))?;
        self.place.iter().try_for_each(|place| write!(f, "  {place}"))
    }
}

/// Most tests set little, and a plan is written and read for every one, so defaults are left out.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// How to run a test.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunPlan {
    /// The sets of devices that it may have; never empty.
    pub placements: Vec<Placement>,
    /// Whether it runs on every placement in turn, and not on any one.
    #[serde(skip_serializing_if = "is_default")]
    pub each: bool,
    /// The copies that it always runs as.
    #[serde(skip_serializing_if = "is_default")]
    pub threads: Option<NonZeroU32>,
    /// The most copies that it runs as.
    #[serde(skip_serializing_if = "is_default")]
    pub max_threads: Option<NonZeroU32>,
    /// Whether it has its devices alone.
    #[serde(skip_serializing_if = "is_default")]
    pub exclusive: bool,
    /// Whether it has its process alone.
    #[serde(skip_serializing_if = "is_default")]
    pub isolated: bool,
    /// The names under which it must not overlap with other tests, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub serial: Vec<String>,
    /// The most device memory that it says it holds at once.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<Size>,
    /// The texts that turn a pass into a skip, if its output holds one.
    #[serde(skip_serializing_if = "is_default")]
    pub skip_messages: Vec<String>,
    /// Whether it must fault the device.
    #[serde(skip_serializing_if = "is_default")]
    pub expect_fault: bool,
    /// Whether it must free its device memory.
    #[serde(skip_serializing_if = "is_default")]
    pub leak_check: bool,
    /// Its time limit.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout: Option<Duration>,
    /// The skip that it runs in spite of, to see whether that is still needed.
    #[serde(skip_serializing_if = "is_default")]
    pub recheck: Option<Reason>,
    /// The lane in which a `skip!` from its body would be new.
    #[serde(skip_serializing_if = "is_default")]
    pub must_run_in: Option<String>,
    /// The lane in which it gave a device work to do, as it must here.
    #[serde(skip_serializing_if = "is_default")]
    pub must_work_in: Option<String>,
}

/// A set of devices that a test may have, and what holds there.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    /// The devices' indices in the machine, in the order that the test sees them.
    pub devices: Vec<usize>,
    /// Whether only one copy may run.
    #[serde(skip_serializing_if = "is_default")]
    pub thread_unsafe: bool,
    /// The failures that are expected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub xfails: Vec<XfailRule>,
    /// The failures that are retried.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flaky: Vec<FlakyRule>,
}

/// An `xfail` that applies on a placement.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct XfailRule {
    /// The failure.
    pub expected: ExpectedFailure,
    /// Whether a pass fails the run.
    pub strict: bool,
    /// Where it is written.
    pub place: Place,
}

/// A `flaky` that applies on a placement.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FlakyRule {
    /// The failure.
    pub expected: ExpectedFailure,
    /// How many attempts to make in all.
    pub attempts: u32,
    /// Where it is written.
    pub place: Place,
}

impl RunPlan {
    /// Whether it asks for nothing, so that the test can run just as it would without gpugate.
    pub fn asks_for_nothing(&self) -> bool {
        let (must_run_in, must_work_in) = (self.must_run_in.clone(), self.must_work_in.clone());
        let placements = vec![Placement::default()];
        *self == Self { placements, must_run_in, must_work_in, ..Self::default() }
    }

    /// How many copies run at once on `placement`, if the run as a whole asks for `asked`.
    pub fn copies(&self, placement: &Placement, asked: NonZeroU32) -> NonZeroU32 {
        match placement.thread_unsafe {
            true => NonZeroU32::MIN,
            false => self.threads.unwrap_or(asked).min(self.max_threads.unwrap_or(NonZeroU32::MAX)),
        }
    }

    /// The bugs that it is expected to fail for, on any placement.
    pub fn expected_bugs(&self) -> Vec<Bug> {
        let xfails = self.placements.iter().flat_map(|placement| &placement.xfails);
        let mut bugs: Vec<Bug> = xfails.map(|xfail| xfail.expected.bug.clone()).collect();
        bugs.sort();
        bugs.dedup();
        bugs
    }
}
