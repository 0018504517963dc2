//! What became of one test on one machine.

use gpugate_rules::{Bug, Place, Planned, Verdict};
use serde::Serialize;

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
    UnexpectedPass,
    NeverStarted,
    Fail,
}

impl TestStatus {
    /// Every status, in order.
    pub const ALL: [Self; 12] = [
        Self::Absent,
        Self::NotRun,
        Self::Ignored,
        Self::Skip,
        Self::Pass,
        Self::SkipNotNeeded,
        Self::Xfail,
        Self::Flaky,
        Self::Missing,
        Self::UnexpectedPass,
        Self::NeverStarted,
        Self::Fail,
    ];

    pub fn is_red(self) -> bool {
        self >= Self::Missing
    }

    /// Whether the body was tried.
    pub fn ran(self) -> bool {
        self >= Self::Pass && !matches!(self, Self::Missing | Self::NeverStarted)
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
}

impl Detail {
    pub fn saying(message: &str) -> Self {
        Self { message: message.to_owned(), ..Self::default() }
    }

    /// The first line of its message that is not blank.
    pub fn headline(&self) -> &str {
        self.message.lines().find(|line| !line.trim().is_empty()).unwrap_or("")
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
}

impl Cell {
    pub fn of(test: &TestRecords, selection: SelectionState) -> Self {
        use SelectionState::{FilteredOut, InSomeShard, Selected, Unknown};
        use TestStatus::{Ignored, Missing, NotRun, Skip};

        if let Some((verdict, result)) = test.worst() {
            let judgement = &result.judgement;
            let mut message = judgement.message();
            if verdict != judgement.verdict {
                message += "\nnextest retried it, and it passed";
            }
            let (bug, rule) = (judgement.bug.clone(), judgement.rule.clone());
            let detail = Detail { message, bug, rule, output: result.output.clone() };
            let seconds = result.seconds as f32;
            return Self { status: verdict.into(), was_selected: true, detail, seconds };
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
        Self { status, was_selected: selection == Selected, detail, seconds: 0.0 }
    }

    /// Keeps the worse cell, so that one run's pass cannot hide another's failure. A cell from a
    /// run that selected the test always beats one from a shard that only planned it.
    pub fn merge(&mut self, other: Self) {
        if (other.was_selected, other.status) > (self.was_selected, self.status) {
            *self = other;
        }
    }
}
