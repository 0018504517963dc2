//! Takes one test from its plan to its verdict and its record, whichever executor runs its body.

use std::time::Duration;

use gpugate_rules::{
    Diagnosis, Judgement, Outcome, Placement, Plan, Record, ResultRecord, RunPlan, Verdict, judge,
};

use super::request::{ExecRequest, Executor};
use crate::console::{Console, Tail};
use crate::error::Result;
use crate::planning::{PlannedTest, Suite};
use crate::project::RecordFile;
use crate::protocol::{Function, IgnoredTests, Invocation, Variables};
use crate::scheduler::Sharing;

/// Runs the tests of one binary. It owns retries, diagnosis, the verdict and the record.
pub(crate) struct TestDriver {
    pub suite: Suite,
    records: Option<RecordFile>,
}

/// One test on its way to a verdict.
struct TestRun<'a> {
    executor: &'a dyn Executor,
    console: Tail<'a>,
    duration: Duration,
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
        test: &PlannedTest,
        (invocation, variables): (Invocation, &Variables),
        executor: &dyn Executor,
        console: &mut dyn Console,
    ) -> Judgement {
        let mut run = TestRun { executor, console: Tail::new(console), duration: Duration::ZERO };
        let Settled { mut judgement, devices } = match runnable(test, invocation.ignored) {
            Err(why) => Settled { judgement: Judgement::refusal(why), devices: Vec::new() },
            Ok(plan) => run.settle_all(&ExecRequest {
                suite: &self.suite,
                name: &test.name,
                plan,
                placements: &plan.placements,
                function: Function::Test(test.index),
                sharing: sharing(plan, invocation),
                variables,
            }),
        };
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
        };
        if let Err(error) = records.append([Record::Result(record)]) {
            judgement.verdict = Verdict::Fail;
            judgement.notes.push(error.to_string());
        }
        judgement
    }
}

fn sharing(plan: &RunPlan, invocation: Invocation) -> Sharing {
    let expects_failure = plan.placements.iter().any(|placement| !placement.xfails.is_empty());
    match plan.isolated || expects_failure || invocation.is_retry {
        true => Sharing::Fresh,
        false => Sharing::Warm,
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

    /// Executes the request, again if it is flaky, and judges it.
    fn settle(&mut self, request: &ExecRequest<'_>) -> Settled {
        let mut execution = match self.executor.execute(request, &mut self.console) {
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
        self.duration += execution.duration;
        let (plan, placement): (_, &Placement) =
            (request.plan, &request.placements[execution.placement]);
        let placements = std::slice::from_ref(placement);
        let alone = ExecRequest { placements, sharing: Sharing::Fresh, ..*request };

        let mut retried: Vec<Judgement> = Vec::new();
        while let Some(flaky) = placement.retry(plan, &execution.attempt, retried.len() as u32 + 1)
        {
            retried.push(flaky);
            execution = self.executor.execute(&alone, &mut self.console).unwrap_or_else(Into::into);
            self.duration += execution.duration;
        }
        let mut judgement = judge(plan, placement, &execution.attempt);
        let notes: Vec<String> = retried.iter().flat_map(|flaky| flaky.notes.clone()).collect();
        if let Some(flaky) = retried.pop().filter(|_| judgement.verdict == Verdict::Pass) {
            judgement = Judgement { notes, ..flaky };
        } else {
            judgement.notes.splice(..0, notes);
        }
        if matches!(judgement.outcome, Outcome::Failed(..)) && !execution.earlier.is_empty() {
            judgement.diagnosis = self.diagnose(&alone, execution.earlier);
        }
        Settled { judgement, devices: placement.devices.clone() }
    }

    /// Runs a test that failed in a used worker once more, alone. The failure stands either way.
    fn diagnose(&mut self, alone: &ExecRequest<'_>, after: Vec<String>) -> Option<Diagnosis> {
        let execution = self.executor.execute(alone, &mut Tail::muted(&mut self.console)).ok()?;
        match judge(alone.plan, &alone.placements[0], &execution.attempt).outcome {
            Outcome::Passed => Some(Diagnosis::PassesAlone { after }),
            Outcome::Failed(..) => Some(Diagnosis::FailsAlone),
            _ => None,
        }
    }
}
