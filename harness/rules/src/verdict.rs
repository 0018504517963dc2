//! What a body did, and what that means.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Bug, Failure, FlakyRule, Lane, Place, Placement, RunPlan, XfailRule};

/// What one copy of a body did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It ran to its end.
    Passed,
    /// It called `skip!` with this reason.
    Skipped(String),
    /// It failed in this way, with this message.
    Failed(Failure, String),
    /// It never started, or the harness could not let it go on, for this reason.
    /// Nothing excuses that.
    NotRun(String),
    /// It failed or could not start because its device is sick or full, as this says.
    /// Nothing excuses that.
    MachineFailure(String),
    /// It was cut off from outside, as by nextest's timeout or Ctrl-C. Nothing excuses that.
    Interrupted,
}

/// One execution of a test.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    /// What its copies did.
    pub outcomes: Vec<Outcome>,
    /// The name of the sticky error that it left on a device.
    pub fault: Option<String>,
}

impl From<Outcome> for Attempt {
    fn from(outcome: Outcome) -> Self {
        Self { outcomes: vec![outcome], fault: None }
    }
}

/// What an outcome means, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It passed.
    Pass,
    /// It passed in spite of a skip, which is therefore no longer needed.
    SkipNotNeeded,
    /// It skipped itself, or a recheck found its skip still needed.
    Skip,
    /// It failed as a known bug does.
    Xfail,
    /// It failed as a known bug does, and then passed.
    Flaky,
    /// It passed, though a known bug should have failed it.
    UnexpectedPass,
    /// Its run ended while it waited for a device.
    NeverStarted,
    /// It failed.
    Fail,
}

impl Verdict {
    /// Whether it fails the run.
    pub fn is_red(self) -> bool {
        self >= Self::UnexpectedPass
    }

    /// Its label in summaries.
    pub fn label(self) -> &'static str {
        match self {
            Self::Pass => "PASS",
            Self::SkipNotNeeded => "SKIP NOT NEEDED",
            Self::Skip => "SKIP",
            Self::Xfail => "XFAIL",
            Self::Flaky => "FLAKY",
            Self::UnexpectedPass => "UNEXPECTED PASS",
            Self::NeverStarted => "NEVER STARTED",
            Self::Fail => "FAIL",
        }
    }
}

/// A verdict, and what it rests on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    /// The verdict.
    pub verdict: Verdict,
    /// The outcome that decided it.
    pub outcome: Outcome,
    /// The bug that it concerns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bug: Option<Bug>,
    /// The rule that it concerns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<Place>,
    /// What people should know besides the outcome.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What running it again showed, if it failed in a worker that other tests had used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diagnosis: Option<Diagnosis>,
}

/// What came of running a failed test again in a fresh process. It never changes the verdict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Diagnosis {
    /// It failed there too.
    FailsAlone,
    /// It passed there, so it is flaky or depends on the tests before it.
    PassesAlone {
        /// The last tests that its worker had run, oldest first.
        after: Vec<String>,
        /// The one of those after which it fails again, if one was found.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        culprit: Option<String>,
    },
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FailsAlone => f.write_str("it also fails alone, in a fresh process"),
            Self::PassesAlone { culprit: Some(culprit), .. } => write!(
                f,
                "it passes alone, in a fresh process, and fails again after `{culprit}`, which ran \
                 before it in its worker. Mend that test, or mark it `isolated`"
            ),
            Self::PassesAlone { after, culprit: None } => write!(
                f,
                "it passes alone, in a fresh process, so it is flaky or depends on what ran \
                 before it in its worker: {}",
                after.join(", ")
            ),
        }
    }
}

impl Judgement {
    /// A pass, with nothing more to say.
    pub const PLAIN_PASS: Self = Self::new(Verdict::Pass, Outcome::Passed);

    /// A judgement that no rule has a part in.
    pub const fn new(verdict: Verdict, outcome: Outcome) -> Self {
        Self { verdict, outcome, bug: None, rule: None, notes: Vec::new(), diagnosis: None }
    }

    /// The failure of a test that is not allowed to start.
    pub fn refusal(why: impl Into<String>) -> Self {
        Self::new(Verdict::Fail, Outcome::NotRun(why.into()))
    }

    fn under(self, bug: Option<&Bug>, rule: Option<&Place>, note: String) -> Self {
        Self { bug: bug.cloned(), rule: rule.cloned(), notes: vec![note], ..self }
    }

    /// Cuts the middle out of any text that is too long to keep. Judge before doing this.
    pub fn shorten(&mut self) {
        if let Outcome::Skipped(text)
        | Outcome::Failed(_, text)
        | Outcome::NotRun(text)
        | Outcome::MachineFailure(text) = &mut self.outcome
        {
            shorten(text);
        }
        self.notes.iter_mut().for_each(shorten);
    }

    /// Whether it failed in a used worker and then passed in a fresh process.
    pub fn passes_alone(&self) -> bool {
        matches!(self.diagnosis, Some(Diagnosis::PassesAlone { .. }))
    }

    /// The outcome's message, the notes and the diagnosis, a line each.
    pub fn message(&self) -> String {
        let outcome = match &self.outcome {
            Outcome::Passed => None,
            Outcome::Skipped(text)
            | Outcome::Failed(_, text)
            | Outcome::NotRun(text)
            | Outcome::MachineFailure(text) => Some(text.as_str()),
            Outcome::Interrupted => Some("the test was stopped from outside before it ended"),
        };
        let diagnosis = self.diagnosis.as_ref().map(Diagnosis::to_string);
        let remarks = self.notes.iter().chain(&diagnosis).map(String::as_str);
        let lines = outcome.into_iter().chain(remarks);
        lines.collect::<Vec<_>>().join("\n")
    }
}

/// The most that is kept of a message or a note, in bytes.
const MAX_MESSAGE: usize = 16 << 10;

/// Long lines lose their middles first, so that both of an assertion's values keep their starts.
fn shorten(text: &mut String) {
    if text.len() > MAX_MESSAGE {
        let lines = Vec::from_iter(text.split('\n').map(|it| without_middle(it, MAX_MESSAGE / 3)));
        *text = without_middle(&lines.join("\n"), MAX_MESSAGE).into_owned();
    }
}

fn without_middle(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most {
        return text.into();
    }
    // Less than the limit stays, so that a second call changes nothing.
    let kept = most / 2 - 32;
    let cut = text.floor_char_boundary(kept)..text.ceil_char_boundary(text.len() - kept);
    format!("{} [{} bytes left out] {}", &text[..cut.start], cut.len(), &text[cut.end..]).into()
}

impl Attempt {
    /// Its fault, unless the plan expects one.
    fn unplanned_fault(&self, run: &RunPlan) -> Option<&str> {
        self.fault.as_deref().filter(|_| !run.expect_fault)
    }

    /// The outcomes, once the fault (or the lack of an expected one) is counted in.
    fn settled(&self, expect_fault: bool) -> Vec<Outcome> {
        let failed = |message: String| Outcome::Failed(Failure::Fail, message);
        let settle = |outcome: &Outcome| match (outcome, &self.fault) {
            (Outcome::Passed, None) if expect_fault => {
                failed("`expect_fault` is set, but the body left no fault on the device".to_owned())
            }
            // A body may hand the fault on as its error. Any other failure is its own.
            (Outcome::Failed(Failure::Fail, text), Some(fault)) if text.contains(fault) => {
                if expect_fault {
                    Outcome::Passed
                } else {
                    outcome.clone()
                }
            }
            (_, Some(_)) if expect_fault => outcome.clone(),
            (Outcome::Failed(kind, text), Some(fault)) => {
                Outcome::Failed(*kind, format!("{text}\nand it faulted the device: {fault}"))
            }
            (Outcome::Passed | Outcome::Skipped(_), Some(fault)) => {
                failed(format!("the test faulted the device: {fault}"))
            }
            _ => outcome.clone(),
        };
        self.outcomes.iter().map(settle).collect()
    }
}

/// What `attempt` means under its plan. Among copies the worst decides, so an unexpected failure
/// beats an expected one, and that beats a skip or a pass.
pub fn judge(run: &RunPlan, placement: &Placement, attempt: &Attempt) -> Judgement {
    let judge_copy = |outcome| judge_one(placement, outcome, attempt.unplanned_fault(run));
    let judgements = attempt.settled(run.expect_fault).into_iter().map(judge_copy);
    let worst = judgements.rev().max_by_key(|judgement| judgement.verdict);
    let worst = worst.unwrap_or_else(|| Judgement::refusal("no copy of the body ran"));

    if let Some(skip) = &run.recheck {
        let (verdict, note) = match worst.outcome {
            Outcome::Passed => (Verdict::SkipNotNeeded, "it passes, so this skip can go"),
            Outcome::NotRun(_) | Outcome::MachineFailure(_) | Outcome::Interrupted => return worst,
            _ => (Verdict::Skip, "this skip is still needed"),
        };
        let judgement = Judgement { verdict, ..worst };
        return judgement.under(skip.bug.as_ref(), skip.place.as_ref(), format!("{note}: {skip}"));
    }
    let strict = placement.xfails.iter().find(|xfail| xfail.strict);
    match (worst.verdict, strict, &run.must_run_in) {
        (Verdict::Pass, Some(XfailRule { expected, place, .. }), _) => {
            let note = format!(
                "unexpected pass: {place} expects a failure for {0}. If the bug is fixed, \
                 remove the xfail: `gpugate skiplist remove --bug '{0}'`",
                expected.bug
            );
            let judgement = Judgement { verdict: Verdict::UnexpectedPass, ..worst };
            judgement.under(Some(&expected.bug), Some(place), note)
        }
        (Verdict::Skip, _, Some(lane)) => {
            let note = format!(
                "lane `{lane}` runs this test, but here its body skipped. {}",
                Lane::how_to_save(lane)
            );
            Judgement { verdict: Verdict::Fail, ..worst }.under(None, None, note)
        }
        _ => worst,
    }
}

fn judge_one(placement: &Placement, outcome: Outcome, fault: Option<&str>) -> Judgement {
    let (kind, message) = match &outcome {
        Outcome::Passed => return Judgement::new(Verdict::Pass, outcome),
        Outcome::Skipped(_) => return Judgement::new(Verdict::Skip, outcome),
        Outcome::NotRun(_) | Outcome::MachineFailure(_) | Outcome::Interrupted => {
            return Judgement::new(Verdict::Fail, outcome);
        }
        Outcome::Failed(kind, message) => (*kind, message),
    };
    let covering = placement.xfails.iter().find(|XfailRule { expected, .. }| {
        expected.covers(kind, message) && expected.covers_fault(fault)
    });
    match (covering, placement.xfails.first()) {
        (Some(XfailRule { expected, place, .. }), _) => {
            let note = format!("{place} expects this failure, for {}", expected.bug);
            Judgement::new(Verdict::Xfail, outcome).under(Some(&expected.bug), Some(place), note)
        }
        (None, Some(XfailRule { expected, place, .. })) => {
            let difference = match (expected.outcome, &expected.matches) {
                (Some(outcome), _) if outcome != kind => {
                    format!("its outcome is `{}`, not `{}`", kind.word(), outcome.word())
                }
                _ if expected.covers(kind, message) => {
                    format!("it also faulted the device, with {}", fault.unwrap_or_default())
                }
                (_, text) => format!("its message lacks {:?}", text.as_deref().unwrap_or("")),
            };
            let note = format!(
                "this is not the failure that {place} expects for {}: {difference}",
                expected.bug
            );
            Judgement::new(Verdict::Fail, outcome).under(None, Some(place), note)
        }
        (None, None) => Judgement::new(Verdict::Fail, outcome),
    }
}

impl Placement {
    /// If `attempt` failed only in ways that are known to be flaky, and its `number` (from 1)
    /// leaves room for another: the judgement to give should a later attempt pass.
    pub fn retry(&self, run: &RunPlan, attempt: &Attempt, number: u32) -> Option<Judgement> {
        if self.flaky.is_empty() {
            return None;
        }
        let outcomes = attempt.settled(run.expect_fault).into_iter();
        let (fault, mut verdict) = (attempt.unplanned_fault(run), None);
        for judgement in outcomes.map(|o| judge_one(self, o, fault)).filter(|j| j.verdict.is_red())
        {
            let Outcome::Failed(kind, message) = &judgement.outcome else { return None };
            let FlakyRule { expected, place, .. } = self.flaky.iter().find(|flaky| {
                number < flaky.attempts
                    && flaky.expected.covers(*kind, message)
                    && flaky.expected.covers_fault(fault)
            })?;
            let note = format!(
                "attempt {number} failed and was retried: {place} says it is flaky, for {}",
                expected.bug
            );
            let flaky = Judgement { verdict: Verdict::Flaky, ..judgement };
            verdict = Some(flaky.under(Some(&expected.bug), Some(place), note));
        }
        verdict
    }
}
