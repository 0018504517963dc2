//! What became of one test on one machine.

use std::collections::BTreeMap;

use gpugate_rules::{Bug, Place, Planned, Verdict};
use serde::Serialize;

use crate::records::TestRecords;

/// Of two statuses for one test on one machine, the later here is reported.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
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

impl Status {
    /// Each of them, at the index of its discriminant.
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

    /// The words for it after a count.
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

impl From<Verdict> for Status {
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
    /// The first line of its message that says anything.
    pub fn headline(&self) -> &str {
        self.message.lines().find(|line| !line.trim().is_empty()).unwrap_or("")
    }
}

/// Numbers the details, since thousands of tests share one reason.
#[derive(Debug, Default)]
pub struct Details(BTreeMap<Detail, u32>);

impl Details {
    /// Number 0 says nothing.
    fn number(&mut self, detail: Detail) -> u32 {
        let next = self.0.len() as u32 + 1;
        if detail == Detail::default() { 0 } else { *self.0.entry(detail).or_insert(next) }
    }

    pub fn into_list(self) -> Vec<Detail> {
        let mut list = vec![Detail::default(); self.0.len() + 1];
        self.0.into_iter().for_each(|(detail, number)| list[number as usize] = detail);
        list
    }
}

/// How a run that has no result for a test stands to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    /// It selected the test.
    Own,
    /// It or one of its sister shards should have run the test.
    Shared,
    /// The records do not say.
    Unknown,
    /// It filtered the test out.
    None,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Cell {
    pub status: Status,
    /// Whether a run that selected the test says so, which outweighs what other shards planned.
    pub is_firm: bool,
    /// Its index in the report's details.
    pub detail: u32,
    pub seconds: f32,
}

impl Cell {
    pub fn of(test: &TestRecords, duty: Duty, details: &mut Details) -> Self {
        if let Some((verdict, result)) = test.worst() {
            let judgement = &result.judgement;
            let mut message = judgement.message();
            if verdict != judgement.verdict {
                message += "\nnextest retried it, and it passed";
            }
            let (bug, rule) = (judgement.bug.clone(), judgement.rule.clone());
            let detail =
                details.number(Detail { message, bug, rule, output: result.output.clone() });
            let seconds = result.seconds as f32;
            return Self { status: verdict.into(), is_firm: true, detail, seconds };
        }
        let say = |text: &str| Detail { message: text.to_owned(), ..Detail::default() };
        let (status, detail) = match (&test.plan, duty) {
            (_, Duty::None) => (Status::NotRun, say("the run did not select it")),
            (Some(Planned::Ignored(reason)), _) => (Status::Ignored, say(reason)),
            (Some(Planned::Skip(reason)), _) => {
                let (bug, rule) = (reason.bug.clone(), reason.place.clone());
                (Status::Skip, Detail { bug, rule, ..say(&reason.text) })
            }
            (_, Duty::Own) => (Status::Missing, say("it was selected, and has no result")),
            (_, Duty::Shared) => (Status::Missing, say("it was to run, and has no result")),
            (Some(Planned::Refuse(reason) | Planned::Undecided(reason)), Duty::Unknown) => {
                (Status::NotRun, say(&format!("it has no result, and would fail: {reason}")))
            }
            (_, Duty::Unknown) => {
                (Status::NotRun, say("it has no result, and may not have been selected"))
            }
        };
        Self { status, is_firm: duty == Duty::Own, detail: details.number(detail), seconds: 0.0 }
    }

    /// Keeps the worse, so that no run's failure hides behind another's pass.
    pub fn merge(&mut self, other: Self) {
        if (other.is_firm, other.status) > (self.is_firm, self.status) {
            *self = other;
        }
    }
}
