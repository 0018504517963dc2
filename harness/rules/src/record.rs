//! The lines of a run's record file.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use gpugate_capabilities::{FormatVersion, Machine, Size};
use serde::{Deserialize, Serialize};

use crate::{BinaryId, Bug, Diagnosis, Judgement, Plan, Reason, TestSet, Timestamp, WorkerRecord};

/// The version of the record format. Earlier versions are read too.
pub type RecordFormat = FormatVersion<2>;

/// One line of a record file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::large_enum_variant, reason = "most lines are results, the largest")]
pub enum Record {
    /// `gpugate run` began. If no seal follows, it was killed.
    Start(StartRecord),
    /// A binary was listed. Its plans follow.
    Suite(SuiteRecord),
    /// What was to be done with a test, whether or not the run selected it.
    Plan(PlanRecord),
    /// What came of a test. One that nextest retried has several.
    Result(ResultRecord),
    /// A worker process ended.
    Worker(WorkerRecord),
    /// Something that is no single test's fault failed the run.
    Problem(ProblemRecord),
    /// `gpugate run` ended.
    Seal(SealRecord),
}

/// What a run set out to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StartRecord {
    /// The version of the format.
    pub format: RecordFormat,
    /// The id of the run that this line and those after it belong to.
    pub run: String,
    /// When it began, in seconds since 1970.
    pub time: u64,
    /// The lane that it is held to, or saves.
    pub lane: Option<String>,
    /// Its part of the suite, if that is split among several runs.
    pub shard: Option<Shard>,
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SealRecord {
    /// Whether anything but its shard left tests out: a name, a filterset or a default filter.
    pub filtered: bool,
    /// The tests that its filter and its shard picked, skipped ones included, from the binaries
    /// that keep records. `cargo test` does not tell.
    pub selected: Option<TestSet>,
    /// The code that `gpugate run` exits with.
    pub exit: i32,
    /// What failed the run apart from its tests, such as a lane's tests being lost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub complaints: Vec<String>,
    /// What it did not check, such as for a lane's lost tests if a filter applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<String>,
}

/// One part of a suite, written as `2/3`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard {
    /// Which part, from 1.
    pub index: u16,
    /// Of how many.
    pub total: u16,
}

impl FromStr for Shard {
    type Err = String;

    /// Also takes the value of nextest's `--partition`, as in `hash:2/3`.
    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (index, total) = text.rsplit(':').next()?.split_once('/')?;
            let (index, total) = (index.parse().ok()?, total.parse().ok()?);
            (1..=total).contains(&index).then_some(Self { index, total })
        };
        parse().ok_or_else(|| format!("`{text}` is not a shard: write M/N, with M from 1 to N"))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.total)
    }
}

gpugate_capabilities::serde_as_text!(Shard);

/// A binary, and the machine that its plans were made for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SuiteRecord {
    /// The version of the format.
    pub format: RecordFormat,
    /// The id of the run that this line and those after it belong to.
    pub run: String,
    /// When the binary was listed, in seconds since 1970.
    pub time: u64,
    /// The binary.
    pub binary: BinaryId,
    /// The lane that the run was held to.
    pub lane: Option<String>,
    /// The machine, with the facts that this binary needed.
    pub machine: Machine,
    /// How hard the run was to stress each body, if at all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stress: Option<Stress>,
}

/// What `--threads-per-test` and `--iterations` asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stress {
    /// How many copies of each body were to run at once.
    pub copies: u32,
    /// How many times each copy was to run.
    pub iterations: u32,
}

/// A test's plan.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlanRecord {
    /// Its binary.
    pub binary: BinaryId,
    /// Its name.
    pub test: String,
    /// Its plan.
    pub plan: Planned,
    /// The bugs for which it is known to be flaky.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaky: Vec<Bug>,
}

impl PlanRecord {
    /// The record of `plan`, for a test that is `ignored` with some reason, or not.
    pub fn of(binary: &BinaryId, test: &str, plan: &Plan, ignored: Option<&str>) -> Self {
        let placements = if let Plan::Run(run) = plan { &run.placements[..] } else { &[] };
        let rules = placements.iter().flat_map(|placement| &placement.flaky);
        let bugs = BTreeSet::from_iter(rules.map(|rule| rule.expected.bug.clone()));
        let (plan, flaky) = (Planned::of(plan, ignored), Vec::from_iter(bugs));
        Self { binary: binary.clone(), test: test.to_owned(), plan, flaky }
    }
}

/// A plan, as far as reports need it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Planned {
    /// It runs.
    Run,
    /// It runs, and is expected to fail for these bugs.
    Xfail(Vec<Bug>),
    /// It has an `#[ignore]`, with this reason.
    Ignored(String),
    /// It is skipped.
    Skip(Reason),
    /// It fails, as a fact could not be read.
    Undecided(Reason),
    /// It fails, as the stack is broken or a guard does not hold.
    Refuse(Reason),
}

impl Planned {
    /// The gist of `plan`, for a test that is `ignored` with some reason, or not.
    pub fn of(plan: &Plan, ignored: Option<&str>) -> Self {
        match (plan, ignored) {
            (_, Some(reason)) => Self::Ignored(reason.to_owned()),
            (Plan::Run(run), _) => match run.expected_bugs() {
                bugs if bugs.is_empty() => Self::Run,
                bugs => Self::Xfail(bugs),
            },
            (Plan::Skip(reason), _) => Self::Skip(reason.clone()),
            (Plan::Undecided(reason), _) => Self::Undecided(reason.clone()),
            (Plan::Refuse(reason), _) => Self::Refuse(reason.clone()),
        }
    }
}

/// A test's result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ResultRecord {
    /// Its binary.
    pub binary: BinaryId,
    /// Its name.
    pub test: String,
    /// Its verdict and outcome.
    pub judgement: Judgement,
    /// The devices that it had, as indices in the machine.
    pub devices: Vec<usize>,
    /// How long its body ran, without any wait for a device.
    pub seconds: f64,
    /// Whether nextest ran it again because the result before this one failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retry: bool,
    /// The end of what it printed, unless it passed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// What else was measured of it.
    #[serde(default)]
    pub measured: Measurements,
}

/// What was measured of a test. Format version 1 has none of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measurements {
    /// When the test was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<Timestamp>,
    /// When its body first began, after any wait for a device or a worker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub began: Option<Timestamp>,
    /// The [`id`](WorkerRecord::id) of the worker in which it began, if it ran in one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<u32>,
    /// How many copies of its body ran at once, if more than one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copies: Option<u32>,
    /// How many times each copy was to run, if more than once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iterations: Option<u32>,
    /// The most memory that it added to what its process held on one device. It is sampled, so a
    /// test that lasts under a few milliseconds may have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_memory: Option<Size>,
    /// What it gave a device to do, if the run asked for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activity: Option<Activity>,
}

/// What a test gave a device to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// Its driver calls were counted, on every thread of its process.
    Measured {
        /// The kernels and graphs that it launched.
        launches: u64,
        /// Its copies and fills.
        copies: u64,
        /// The most that it had allocated at once.
        peak_memory: Size,
    },
    /// They could not be counted, for this reason.
    Unwatched(String),
}

impl Activity {
    /// Whether it launched or copied anything, if that is known.
    pub fn did_work(&self) -> Option<bool> {
        match self {
            Self::Measured { launches, copies, .. } => Some(launches + copies > 0),
            Self::Unwatched(_) => None,
        }
    }
}

/// A failure of the run that no entry can excuse, and that should get none.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProblemRecord {
    /// What sort of thing went wrong.
    pub kind: ProblemKind,
    /// What went wrong.
    pub text: String,
    /// What to do about it.
    pub fix: String,
}

/// The sorts of [`ProblemRecord`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    /// A process that several tests had shared crashed, or hung as it exited.
    SharedProcessDied,
    /// A device stopped working, and was taken out of the run.
    SickDevice,
    /// Other processes held so much of a device's memory that tests could not run.
    FullDevice,
    /// A binary's tests could not be planned, so none of them ran.
    NotPlanned,
}

impl fmt::Display for ProblemRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.text, self.fix)
    }
}

impl ResultRecord {
    /// Brings a result of format version 1 up to date. That version kept the diagnosis as a note.
    pub fn migrate(&mut self) {
        let Judgement { notes, diagnosis, .. } = &mut self.judgement;
        notes.retain(|note| {
            if note == "it also fails alone, in a fresh process" {
                *diagnosis = Some(Diagnosis::FailsAlone);
            } else if note.starts_with("it passes alone, in a fresh process") {
                let names = note.split_once("in its worker: ").map_or("", |(_, names)| names);
                let after = names.split_terminator(", ").map(str::to_owned).collect();
                *diagnosis = Some(Diagnosis::PassesAlone { after, culprit: None });
            } else {
                return true;
            }
            false
        });
    }
}
