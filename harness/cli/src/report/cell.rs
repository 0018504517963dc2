//! What became of one test on one machine.

use gpugate_capabilities::Stack;
use gpugate_rules::{Bug, Judgement, Measurements, Outcome, Place, Planned, ResultRecord, Verdict};
use serde::Serialize;

use crate::failure;
use crate::records::TestRecords;

/// Ordered from best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    /// The machine's binaries do not have the test.
    #[default]
    Absent,
    /// It was not selected, or it has no result and the records are not sealed.
    NotRun,
    Ignored,
    Skip,
    Pass,
    SkipNotNeeded,
    Xfail,
    Flaky,
    /// It should have a result, and has none.
    Missing,
    /// Its machine's GPU stack is broken, or its device was sick or full.
    MachineFailure,
    /// A guard, a lane or an undecided fact failed it, or the harness could not run it.
    Refused,
    UnexpectedPass,
    NeverStarted,
    Fail,
}

impl TestStatus {
    /// Every status, in order.
    pub const ALL: [Self; 14] = [
        Self::Absent,
        Self::NotRun,
        Self::Ignored,
        Self::Skip,
        Self::Pass,
        Self::SkipNotNeeded,
        Self::Xfail,
        Self::Flaky,
        Self::Missing,
        Self::MachineFailure,
        Self::Refused,
        Self::UnexpectedPass,
        Self::NeverStarted,
        Self::Fail,
    ];

    pub fn is_red(self) -> bool {
        self >= Self::Missing
    }

    /// Whether the body was tried on a working machine.
    pub fn ran(self) -> bool {
        self >= Self::Pass
            && !matches!(
                self,
                Self::Missing | Self::MachineFailure | Self::Refused | Self::NeverStarted
            )
    }

    /// The words that follow a count, as in `3 passed`.
    pub fn words(self) -> &'static str {
        match self {
            Self::Absent => "not built",
            Self::NotRun => "not run",
            Self::Ignored => "ignored",
            Self::Skip => "skipped",
            Self::Pass => "passed",
            Self::SkipNotNeeded => "passed in spite of a skip",
            Self::Xfail => "failed as expected",
            Self::Flaky => "flaky",
            Self::Missing => "with no result",
            Self::MachineFailure => "failed because of the machine",
            Self::Refused => "failed without running",
            Self::UnexpectedPass => "passed unexpectedly",
            Self::NeverStarted => "never started",
            Self::Fail => "failed",
        }
    }
}

impl From<Verdict> for TestStatus {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::SkipNotNeeded => Self::SkipNotNeeded,
            Verdict::Skip => Self::Skip,
            Verdict::Xfail => Self::Xfail,
            Verdict::Flaky => Self::Flaky,
            Verdict::UnexpectedPass => Self::UnexpectedPass,
            Verdict::NeverStarted => Self::NeverStarted,
            Verdict::Fail => Self::Fail,
        }
    }
}

/// Why a test has its status.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Detail {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bug: Option<Bug>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Place>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// What a summary shows of a failure besides its first line, such as an assertion's values.
    #[serde(skip)]
    pub clues: Vec<String>,
    /// What gpugate found out about a failure, the most useful first. The message has it too.
    #[serde(skip)]
    pub hints: Vec<String>,
}

impl Detail {
    pub fn saying(message: &str) -> Self {
        Self { message: message.to_owned(), ..Self::default() }
    }

    /// The first line of its message that is not blank.
    pub fn headline(&self) -> &str {
        failure::headline(&self.message)
    }
}

/// Whether a run was supposed to run a test. It explains why a test has no result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SelectionState {
    /// This run selected the test.
    Selected,
    /// This run, or another shard of it, should have run the test.
    InSomeShard,
    /// The records do not say.
    Unknown,
    FilteredOut,
}

#[derive(Debug, Clone, Default)]
pub struct Cell {
    pub status: TestStatus,
    /// Whether the cell comes from a run that selected the test.
    pub was_selected: bool,
    pub detail: Detail,
    pub seconds: f32,
    /// Whether the test was given a device, or was seen to use one.
    pub had_gpu: bool,
    /// Whether it is a failure that `skiplist update` would propose an entry for.
    pub can_be_listed: bool,
    pub measured: Measurements,
    /// The bugs that its plan names. The detail has only the one that decided the result.
    pub planned_bugs: Vec<Bug>,
}

impl Cell {
    /// The cell for a `test` of a run whose GPU stack was in this state.
    pub fn of(test: &TestRecords, selection: SelectionState, stack: &Stack) -> Self {
        use SelectionState::{FilteredOut, InSomeShard, Selected, Unknown};
        use TestStatus::{Ignored, Missing, NotRun, Skip};

        if let Some((verdict, result)) = test.worst() {
            return Self::of_result(verdict, result, test, stack);
        }
        let say = Detail::saying;
        let (status, detail) = match (&test.plan, selection) {
            (_, FilteredOut) => (NotRun, say("the run did not select it")),
            (Some(Planned::Ignored(reason)), _) => (Ignored, say(reason)),
            (Some(Planned::Skip(reason)), _) => {
                let (bug, rule) = (reason.bug.clone(), reason.place.clone());
                (Skip, Detail { bug, rule, ..say(&reason.text) })
            }
            (_, Selected) => (Missing, say("it was selected, and has no result")),
            (_, InSomeShard) => (Missing, say("it was to run, and has no result")),
            (Some(Planned::Refuse(reason) | Planned::Undecided(reason)), Unknown) => {
                (NotRun, Detail::saying(&format!("it has no result, and would fail: {reason}")))
            }
            (_, Unknown) => (NotRun, say("it has no result, and may not have been selected")),
        };
        let (was_selected, planned_bugs) = (selection == Selected, test.planned_bugs());
        Self { status, was_selected, detail, planned_bugs, ..Self::default() }
    }

    /// The cell for a `result` that counts as this `verdict`.
    fn of_result(
        verdict: Verdict,
        result: &ResultRecord,
        test: &TestRecords,
        stack: &Stack,
    ) -> Self {
        let ResultRecord { judgement, measured, .. } = result;
        let status = match verdict {
            Verdict::Fail => failure_status(&judgement.outcome, stack),
            _ => verdict.into(),
        };
        let mut detail = Detail {
            message: judgement.message(),
            bug: judgement.bug.clone(),
            rule: judgement.rule.clone(),
            output: result.output.clone(),
            ..Detail::default()
        };
        if verdict != judgement.verdict {
            detail.message += "\nnextest retried it, and it passed";
        }
        match (status, &judgement.outcome, &test.plan) {
            (TestStatus::MachineFailure, Outcome::Failed(..), _) => {
                detail.message = format!("the GPU stack is {stack}\n{}", detail.message);
            }
            // With the rule's place taken out of the message, tests with one reason share a group.
            (_, Outcome::NotRun(_), Some(Planned::Refuse(reason) | Planned::Undecided(reason))) => {
                detail.message = detail.message.replace(&reason.to_string(), &reason.text);
                detail.rule.clone_from(&reason.place);
            }
            (TestStatus::Fail, outcome, _) => {
                if let Outcome::Failed(_, message) = outcome {
                    detail.clues = failure::clues(message, &result.output);
                }
                detail.hints = hints(judgement, detail.headline());
            }
            _ => {}
        }
        let did_work = measured.activity.as_ref().and_then(|it| it.did_work()) == Some(true);
        Self {
            status,
            was_selected: true,
            detail,
            seconds: result.seconds as f32,
            had_gpu: did_work || !result.devices.is_empty(),
            can_be_listed: status == TestStatus::Fail
                && matches!(judgement.outcome, Outcome::Failed(..))
                && !stack.is_broken(),
            measured: measured.clone(),
            planned_bugs: test.planned_bugs(),
        }
    }

    /// Keeps the worse cell, so that one run's pass cannot hide another's failure. A cell from a
    /// run that selected the test always beats one from a shard that only planned it.
    pub fn merge(&mut self, other: Self) {
        if (other.was_selected, other.status) > (self.was_selected, self.status) {
            *self = other;
        }
    }
}

/// Whose failure it is. A plain test that no list names is run even on a broken stack, so there
/// its message must tell.
fn failure_status(outcome: &Outcome, stack: &Stack) -> TestStatus {
    let blames_driver = |text| {
        failure::driver_error(text).is_some() || failure::missing_requirement(text).is_some()
    };
    match outcome {
        Outcome::MachineFailure(_) => TestStatus::MachineFailure,
        Outcome::NotRun(why) if stack.is_broken() && why.contains(&stack.to_string()) => {
            TestStatus::MachineFailure
        }
        Outcome::Failed(_, message) if stack.is_broken() && blames_driver(message) => {
            TestStatus::MachineFailure
        }
        Outcome::NotRun(_) => TestStatus::Refused,
        _ => TestStatus::Fail,
    }
}

/// The diagnosis and the notes, without one that is the `headline` already.
fn hints(judgement: &Judgement, headline: &str) -> Vec<String> {
    let diagnosis = judgement.diagnosis.as_ref().filter(|_| judgement.passes_alone());
    let notes = judgement.notes.iter().filter(|note| *note != headline).cloned();
    diagnosis.map(ToString::to_string).into_iter().chain(notes).collect()
}
