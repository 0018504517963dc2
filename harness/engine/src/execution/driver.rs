//! Takes one test from its plan to its verdict and its record, whichever executor runs its body.

use std::time::{Duration, SystemTime};

use gpugate_rules::{
    Failure, Judgement, Measurements, Outcome, Plan, Record, ResultRecord, RunPlan, Verdict, judge,
};

use super::diagnosis::diagnose;
use super::request::{ExecRequest, Execution, Executor};
use super::{libtest_output, serial};
use crate::console::{Console, Tail};
use crate::error::Result;
use crate::planning::{PlannedTest, Suite};
use crate::project::RecordFile;
use crate::protocol::{Function, IgnoredTests, Invocation, Variables};

/// Runs the tests of one binary. It owns retries, diagnosis, the verdict and the record.
pub(crate) struct TestDriver {
    pub suite: Suite,
    records: Option<RecordFile>,
}

/// A runner's call for one test.
#[derive(Clone, Copy)]
pub(crate) struct TestCall<'a> {
    pub test: &'a PlannedTest,
    pub invocation: Invocation,
    pub variables: &'a Variables,
}

/// One test on its way to a verdict.
struct TestRun<'a> {
    executor: &'a dyn Executor,
    console: Tail<'a>,
    duration: Duration,
    measured: Measurements,
}

/// What came of a test on one placement.
struct Settled {
    judgement: Judgement,
    devices: Vec<usize>,
}

impl TestDriver {
    pub fn new(suite: Suite) -> Result<Self> {
        let records = suite.records.as_deref().map(RecordFile::open).transpose()?;
        Ok(Self { suite, records })
    }

    /// The verdict on a name that the binary does not have.
    pub fn no_such_test(name: &str) -> Judgement {
        Judgement::refusal(format!("this binary has no test named `{name}`, so no body ran"))
    }

    /// The verdict on a test that the caller expects to run. One that cannot run fails, since
    /// the caller would take anything else for a pass.
    pub fn run(
        &self,
        TestCall { test, invocation, variables }: TestCall<'_>,
        executor: &dyn Executor,
        console: &mut dyn Console,
    ) -> Judgement {
        let measured =
            Measurements { asked: Some(SystemTime::now().into()), ..Measurements::default() };
        let mut run =
            TestRun { executor, console: Tail::new(console), duration: Duration::ZERO, measured };
        let Settled { mut judgement, devices } = match runnable(test, invocation.ignored) {
            Err(why) => Settled { judgement: Judgement::refusal(why), devices: Vec::new() },
            Ok(plan) => {
                let request = ExecRequest {
                    suite: &self.suite,
                    name: &test.name,
                    plan,
                    placements: &plan.placements,
                    function: Function::Test(test.index),
                    sharing: test.sharing,
                    variables,
                    expects_panic: test.expects_panic,
                    preceded_by: None,
                };
                run.settle_all(&if invocation.is_retry { request.alone() } else { request })
            }
        };
        judgement.shorten();
        if judgement.verdict != Verdict::Pass && self.suite.devices.len() > 1 && !devices.is_empty()
        {
            let labels = devices.iter().map(|&index| self.suite.devices[index].label.as_str());
            judgement.notes.push(format!("it ran on {}", Vec::from_iter(labels).join(", ")));
        }
        let Some(records) = &self.records else { return judgement };
        let record = ResultRecord {
            binary: self.suite.binary.clone(),
            test: test.name.clone(),
            devices,
            seconds: run.duration.as_secs_f64(),
            retry: invocation.is_retry,
            output: match judgement.verdict {
                Verdict::Pass => String::new(),
                _ => run.console.text(),
            },
            judgement: judgement.clone(),
            measured: run.measured,
        };
        if let Err(error) = records.append([Record::Result(record)]) {
            judgement.verdict = Verdict::Fail;
            judgement.notes.push(error.to_string());
        }
        judgement
    }
}

fn runnable(test: &PlannedTest, ignored: IgnoredTests) -> Result<&RunPlan, String> {
    const CHANGED: &str = "since it was listed, so its body did not run";
    match (&test.plan, &test.ignored, ignored) {
        (_, Some(_), IgnoredTests::LeftOut) => {
            Err(format!("this test has become ignored {CHANGED}"))
        }
        (Plan::Skip(why), None, IgnoredTests::LeftOut) => {
            Err(format!("this test has become skipped {CHANGED}: {why}"))
        }
        (Plan::Skip(why), ..) => Err(format!("this test was forced to run, but is skipped: {why}")),
        (_, None, IgnoredTests::Only) => {
            Err(format!("this test has stopped being ignored {CHANGED}"))
        }
        (Plan::Undecided(why), ..) => Err(format!("undecided: {why}")),
        (Plan::Refuse(why), ..) => Err(why.to_string()),
        (Plan::Run(plan), ..) => Ok(plan),
    }
}

impl TestRun<'_> {
    /// Runs the test on any one placement, or on each in turn. The worst verdict wins.
    fn settle_all(&mut self, request: &ExecRequest<'_>) -> Settled {
        let at_once = if request.plan.each { 1 } else { request.placements.len() };
        let settle = |placements| self.settle(&ExecRequest { placements, ..*request });
        let turns = Vec::from_iter(request.placements.chunks(at_once).map(settle));
        let worst = turns.into_iter().rev().max_by_key(|turn| turn.judgement.verdict);
        worst.expect("a plan has a placement")
    }

    fn execute(&mut self, request: &ExecRequest<'_>) -> Result<Execution, Outcome> {
        let mut execution = serial::execute(self.executor, request, &mut self.console)?;
        self.duration += execution.duration;
        if self.measured.began.is_none() {
            (self.measured.began, self.measured.worker) = (execution.began, execution.worker);
        }
        self.measured.copies =
            self.measured.copies.max(execution.copies.filter(|count| *count > 1));
        self.measured.iterations = execution.iterations.filter(|count| *count > 1);
        if execution.printed_its_error
            && let Some(error) = libtest_output::printed_error(&self.console.text())
        {
            for outcome in &mut execution.attempt.outcomes {
                if let Outcome::Failed(Failure::Fail, message) = outcome {
                    *message = format!("{error}\n{message}");
                }
            }
        }
        Ok(execution)
    }

    /// Executes the request, again where that is called for, and judges it.
    fn settle(&mut self, request: &ExecRequest<'_>) -> Settled {
        let mut execution = match self.execute(request) {
            Ok(execution) => execution,
            Err(outcome) => {
                let is_interrupted = outcome == Outcome::Interrupted;
                let verdict = if is_interrupted { Verdict::NeverStarted } else { Verdict::Fail };
                return Settled {
                    judgement: Judgement::new(verdict, outcome),
                    devices: Vec::new(),
                };
            }
        };
        let (plan, placement) = (request.plan, &request.placements[execution.placement]);
        let alone = ExecRequest { placements: std::slice::from_ref(placement), ..request.alone() };
        let mut notes = Vec::new();

        let expectation = request.expectation(execution.placement);
        if expectation.is_some_and(|expected| !expected.is_met_by(&execution.attempt))
            && !execution.earlier.is_empty()
            && execution.attempt != Outcome::Interrupted.into()
        {
            notes.push(
                "it did not fail as expected in a worker where other tests had panicked, so this \
                 is its result in a fresh process"
                    .to_owned(),
            );
            execution = self.execute(&alone).unwrap_or_else(Into::into);
        }
        let mut retried: Vec<Judgement> = Vec::new();
        while let Some(flaky) = placement.retry(plan, &execution.attempt, retried.len() as u32 + 1)
        {
            notes.extend(flaky.notes.iter().cloned());
            retried.push(flaky);
            execution = self.execute(&alone).unwrap_or_else(Into::into);
        }
        let mut judgement = judge(plan, placement, &execution.attempt);
        match (retried.pop(), judgement.verdict) {
            (Some(flaky), Verdict::Pass) => judgement = Judgement { notes, ..flaky },
            (Some(flaky), Verdict::Skip) => {
                notes.push(format!(
                    "the retry skipped, so the failure stands: {}",
                    judgement.message()
                ));
                judgement = Judgement { notes, ..Judgement::new(Verdict::Fail, flaky.outcome) };
            }
            _ => drop(judgement.notes.splice(..0, notes)),
        }
        let has_failed =
            judgement.verdict.is_red() && matches!(judgement.outcome, Outcome::Failed(..));
        if has_failed && !execution.earlier.is_empty() {
            judgement.diagnosis =
                diagnose(self.executor, &alone, &execution.earlier, &mut self.console);
        }
        Settled { judgement, devices: placement.devices.clone() }
    }
}
