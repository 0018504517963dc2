//! The lines of a run's record file.

use gpugate_capabilities::{FormatVersion, Machine};
use serde::{Deserialize, Serialize};

use crate::{BinaryId, Bug, Judgement, Plan, Reason};

/// One line of a record file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// A binary was listed. Its plans follow.
    Suite(SuiteRecord),
    /// What was to be done with a test, whether or not the run selected it.
    Plan(PlanRecord),
    /// What came of a test. One that nextest retried has several.
    Result(ResultRecord),
}

/// A binary, and the machine that its plans were made for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SuiteRecord {
    /// The version of the format.
    pub format: FormatVersion,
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
    /// The end of what it printed, unless it passed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
}
