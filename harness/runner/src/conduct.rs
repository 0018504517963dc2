//! Takes one test from its plan to its verdict and its record, wherever its body runs.

use std::num::NonZeroU32;
use std::time::Duration;

use gpugate_engine::{Claim, RecordFile};
use gpugate_rules::{
    Attempt, Judgement, Outcome, Placement, Plan, Record, ResultRecord, RunPlan, Verdict, judge,
};
use serde::{Deserialize, Serialize};

use crate::body::{Subject, Task};
use crate::console::{Console, Tail};
use crate::suite::{Header, Row};

/// Which tests a caller asks for, by libtest's flags.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ignored {
    #[default]
    Left,
    /// `--include-ignored`.
    Included,
    /// `--ignored`.
    Only,
}

/// How a caller asks for a test.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Asked {
    pub ignored: Ignored,
    /// Whether nextest is trying it again.
    pub is_retry: bool,
}

/// One execution that is asked of a [`Venue`].
pub(crate) struct Order<'a> {
    pub header: &'a Header,
    pub subject: Subject,
    pub name: &'a str,
    pub run: &'a RunPlan,
    /// Any one of these will do.
    pub placements: &'a [Placement],
    /// Whether it needs a process of its own.
    pub fresh: bool,
    /// Whether the test has been executed before in this run.
    pub is_repeat: bool,
}

/// What came of an [`Order`].
pub(crate) struct Execution {
    pub attempt: Attempt,
    /// The index of the placement that it had, unless it never got one.
    pub placement: Option<usize>,
    pub duration: Duration,
    /// The tests that its process ran before it, in words, if there were any and it did not pass.
    pub after: Option<String>,
}

/// Somewhere that bodies run.
pub(crate) trait Venue: Sync {
    fn execute(&self, order: &Order<'_>, console: &mut dyn Console) -> Execution;
}

impl Order<'_> {
    pub fn task(&self, placement: usize) -> Task {
        // A fault ends the context for every other copy and round, and a nested binary is already
        // started once by each of its parent's.
        let is_repeated = matches!(self.subject, Subject::Test(_))
            && !self.run.expect_fault
            && !self.header.is_nested;
        let (asked, iterations) = match is_repeated {
            true => (self.header.threads_per_test, self.header.iterations),
            false => (NonZeroU32::MIN, NonZeroU32::MIN),
        };
        let copies = self.run.copies(&self.placements[placement], asked);
        let (subject, name) = (self.subject, self.name.to_owned());
        Task { subject, name, copies, iterations, leak_check: self.run.leak_check }
    }

    pub fn takes_devices(&self) -> bool {
        !self.placements[0].devices.is_empty()
    }

    /// The claim that any of its placements would satisfy. `holder` says who makes it.
    pub fn claim(&self, holder: &str) -> Claim {
        let slots = |placement: &Placement| {
            placement.devices.iter().map(|&index| self.header.devices[index].slots()).collect()
        };
        Claim {
            holder: format!("{} {holder} (process {})", self.header.binary, std::process::id()),
            choices: self.placements.iter().map(slots).collect(),
            exclusive: self.run.exclusive,
        }
    }
}

impl Execution {
    pub fn unplaced(outcome: Outcome) -> Self {
        Self { attempt: outcome.into(), placement: None, duration: Duration::ZERO, after: None }
    }
}

/// Runs the tests of one binary.
pub(crate) struct Conductor {
    pub header: Header,
    pub records: Option<RecordFile>,
}

/// One test on its way to a verdict.
struct Progress<'a> {
    venue: &'a dyn Venue,
    console: Tail<'a>,
    duration: Duration,
}

impl Conductor {
    pub fn new(header: Header) -> gpugate_engine::Result<Self> {
        let records = header.records.as_deref().map(RecordFile::open).transpose()?;
        Ok(Self { header, records })
    }

    /// Like [`conduct`](Self::conduct), for a test that the binary may not have.
    pub fn conduct_named(
        &self,
        name: &str,
        row: Option<&Row>,
        asked: Asked,
        venue: &dyn Venue,
        console: &mut dyn Console,
    ) -> Judgement {
        let Some(row) = row else {
            let why = format!("this binary has no test named `{name}`, so no body ran");
            return Judgement::refusal(why);
        };
        self.conduct(row, asked, venue, console)
    }

    /// The verdict on a test that the caller expects to run. One that cannot run fails, since
    /// the caller would take anything else for a pass.
    pub fn conduct(
        &self,
        row: &Row,
        Asked { ignored, is_retry }: Asked,
        venue: &dyn Venue,
        console: &mut dyn Console,
    ) -> Judgement {
        let mut progress =
            Progress { venue, console: Tail::new(console), duration: Duration::ZERO };
        let (mut judgement, devices) = match runnable(row, ignored) {
            Err(why) => (Judgement::refusal(why), Vec::new()),
            Ok(run) => {
                let excused = run.placements.iter().any(|placement| !placement.xfails.is_empty());
                let order = |(turn, placements): (usize, _)| Order {
                    header: &self.header,
                    subject: Subject::Test(row.index),
                    name: &row.name,
                    run,
                    placements,
                    fresh: run.isolated || excused || is_retry,
                    is_repeat: is_retry || turn > 0,
                };
                let at_once = if run.each { 1 } else { run.placements.len() };
                let turns = run
                    .placements
                    .chunks(at_once)
                    .enumerate()
                    .map(|turn| progress.settle(&order(turn)));
                let worst = turns.collect::<Vec<_>>().into_iter().rev().max_by_key(|t| t.0.verdict);
                worst.expect("a plan has a placement")
            }
        };
        if judgement.verdict != Verdict::Pass && self.header.devices.len() > 1 {
            let labels = devices.iter().map(|&index| self.header.devices[index].label.as_str());
            let labels = labels.collect::<Vec<_>>().join(", ");
            judgement.notes.extend((!labels.is_empty()).then(|| format!("it ran on {labels}")));
        }
        let Some(records) = &self.records else { return judgement };
        let record = ResultRecord {
            binary: self.header.binary.clone(),
            test: row.name.clone(),
            devices,
            seconds: progress.duration.as_secs_f64(),
            retry: is_retry,
            output: match judgement.verdict {
                Verdict::Pass => String::new(),
                _ => progress.console.text(),
            },
            judgement: judgement.clone(),
        };
        if let Err(error) = records.append([Record::Result(record)]) {
            judgement.verdict = Verdict::Fail;
            judgement.notes.push(error.to_string());
        }
        judgement
    }
}

fn runnable(row: &Row, ignored: Ignored) -> Result<&RunPlan, String> {
    const CHANGED: &str = "since it was listed, so its body did not run";
    match (&row.plan, &row.ignored, ignored) {
        (_, Some(_), Ignored::Left) => Err(format!("this test has become ignored {CHANGED}")),
        (Plan::Skip(why), None, Ignored::Left) => {
            Err(format!("this test has become skipped {CHANGED}: {why}"))
        }
        (Plan::Skip(why), ..) => Err(format!("this test was forced to run, but is skipped: {why}")),
        (_, None, Ignored::Only) => Err(format!("this test has stopped being ignored {CHANGED}")),
        (Plan::Undecided(why), ..) => Err(format!("undecided: {why}")),
        (Plan::Refuse(why), ..) => Err(why.to_string()),
        (Plan::Run(run), ..) => Ok(run),
    }
}

impl Progress<'_> {
    /// Executes the order, again if it is flaky, and gives the judgement and the devices.
    fn settle(&mut self, order: &Order<'_>) -> (Judgement, Vec<usize>) {
        let mut execution = self.venue.execute(order, &mut self.console);
        let Some(index) = execution.placement else {
            let judgement = judge(order.run, &Placement::default(), &execution.attempt);
            let verdict = match judgement.outcome {
                Outcome::Interrupted => Verdict::NeverStarted,
                _ => Verdict::Fail,
            };
            return (Judgement { verdict, ..judgement }, Vec::new());
        };
        let placement = &order.placements[index];
        let again = Order {
            placements: std::slice::from_ref(placement),
            fresh: true,
            is_repeat: true,
            ..*order
        };
        self.duration += execution.duration;

        let mut retried: Vec<Judgement> = Vec::new();
        while let Some(flaky) =
            placement.retry(order.run, &execution.attempt, retried.len() as u32 + 1)
        {
            retried.push(flaky);
            execution = self.venue.execute(&again, &mut self.console);
            self.duration += execution.duration;
        }
        let mut judgement = judge(order.run, placement, &execution.attempt);
        let notes: Vec<String> = retried.iter().flat_map(|flaky| flaky.notes.clone()).collect();
        if let Some(flaky) = retried.pop().filter(|_| judgement.verdict == Verdict::Pass) {
            judgement = Judgement { notes, ..flaky };
        } else {
            judgement.notes.splice(..0, notes);
        }
        if let (Outcome::Failed(..), Some(after)) = (&judgement.outcome, execution.after) {
            judgement.notes.extend(self.diagnose(&again, &after));
        }
        (judgement, placement.devices.clone())
    }

    /// Runs a test that failed in a used worker once more, alone. The failure stands either way.
    fn diagnose(&mut self, alone: &Order<'_>, after: &str) -> Option<String> {
        let attempt = self.venue.execute(alone, &mut Tail::muted(&mut self.console)).attempt;
        match judge(alone.run, &alone.placements[0], &attempt).outcome {
            Outcome::Passed => Some(format!(
                "{}, so it is flaky or depends on what ran before it in its worker: {after}",
                "it passes alone, in a fresh process"
            )),
            Outcome::Failed(..) => Some("it also fails alone, in a fresh process".to_owned()),
            _ => None,
        }
    }
}
