//! Takes one test from its plan to its verdict and its record, whichever executor runs its body.

use std::time::{Duration, SystemTime};

use gpugate_capabilities::Size;
use gpugate_rules::{
    Activity, Judgement, Measurements, Outcome, Plan, ProblemRecord, Record, ResultRecord, RunPlan,
    Verdict, judge,
};

use super::crowding;
use super::diagnosis::diagnose;
use super::request::{ExecRequest, Execution, Executor, Problems};
use crate::console::{Console, Tail};
use crate::devices::health;
use crate::error::Result;
use crate::files::{digest, replace_file};
use crate::planning::{PlannedTest, Suite};
use crate::project::RecordFile;
use crate::protocol::{Function, IgnoredTests, Invocation, MemoryUse, Variables};
use crate::variable;

/// Runs the tests of one binary. It owns retries, diagnosis, the verdict and the record.
pub(crate) struct TestDriver {
    pub suite: Suite,
    records: Option<RecordFile>,
    problems: Problems,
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
    /// The memory to set aside for it in later runs, if this run has shown that.
    peak: Option<u64>,
}

/// What came of a test on one placement.
struct Settled {
    judgement: Judgement,
    devices: Vec<usize>,
}

impl TestDriver {
    pub fn new(suite: Suite) -> Result<Self> {
        let records = suite.records.as_deref().map(RecordFile::open).transpose()?;
        Ok(Self { suite, records, problems: Problems::default() })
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
        let console = Tail::new(console);
        let mut run = TestRun { executor, console, duration: Duration::ZERO, measured, peak: None };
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
                    memory: self.memory_for(test, plan),
                    preceded_by: None,
                };
                run.settle_all(&if invocation.is_retry { request.alone() } else { request })
            }
        };
        if let Plan::Run(plan) = &test.plan {
            judgement.require_work(plan, run.measured.activity.as_ref());
        }
        judgement.shorten();
        if let (Some(file), Some(peak), Verdict::Pass) =
            (&self.suite.peaks, run.peak, judgement.verdict)
        {
            let is_large = peak > MemoryUse::allowance(self.suite.least_memory(&devices));
            file.update(&test.name, test.known_peak, if is_large { peak } else { 0 });
        }
        if let Err(error) = self.report_troubles() {
            judgement.verdict = Verdict::Fail;
            judgement.notes.push(error.to_string());
        }
        if judgement.verdict != Verdict::Pass && self.suite.devices.len() > 1 && !devices.is_empty()
        {
            judgement.notes.push(format!("it ran on {}", self.suite.labels(&devices)));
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

    /// The memory to set aside for a test on each of its devices.
    fn memory_for(&self, test: &PlannedTest, plan: &RunPlan) -> u64 {
        let (placement, asked) = (&plan.placements[0], self.suite.threads_per_test);
        // What is declared holds, so that it can replace a peak that could not be measured.
        let usual = plan.memory.map_or(test.known_peak, |declared| declared.0);
        let copies = if plan.threads.is_some() { 1 } else { plan.copies(placement, asked).get() };
        let needed = usual * u64::from(copies);
        // Every worker has room for a little.
        if needed > MemoryUse::allowance(self.suite.least_memory(&placement.devices)) {
            needed
        } else {
            0
        }
    }

    fn report_troubles(&self) -> Result<()> {
        let problems = health::take_unreported(&self.suite)?;
        problems.into_iter().for_each(|problem| self.problems.report(&self.suite, problem));
        Ok(())
    }

    /// The troubles of devices that have come to light, and that nothing has failed the run for.
    pub fn take_problems(&self) -> Vec<ProblemRecord> {
        // Whatever keeps them from being read has failed a test already.
        self.report_troubles().ok();
        self.problems.take()
    }

    /// The verdict to show for a test that may have to fail the run for some `problems`. `gpugate run`
    /// reads those from the records, but plain nextest knows only tests.
    pub fn standing_in(
        &self,
        call: TestCall<'_>,
        own: Judgement,
        problems: &[ProblemRecord],
    ) -> Judgement {
        if (problems.is_empty() && !call.invocation.is_retry)
            || std::env::var_os(variable::RUN).is_some()
        {
            return own;
        }
        let mut problems: String = problems.iter().map(|problem| format!("\n{problem}")).collect();
        // They are kept for nextest's retries, which would otherwise turn the run green.
        if let Some(folder) = &self.suite.lock_folder {
            let path = folder
                .join(format!("stand-in-{:x}", digest((&self.suite.binary, &call.test.name))));
            problems.insert_str(0, &std::fs::read_to_string(&path).unwrap_or_default());
            replace_file(&path, problems.as_bytes()).ok();
        }
        if problems.is_empty() {
            return own;
        }
        let (verdict, before) = (own.verdict.label(), own.message());
        let why =
            format!("This test's own verdict is {verdict}. It stands in for another failure:");
        Judgement::refusal(format!("{before}\n{why}{problems}").trim_start())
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
        let execution = crowding::execute(self.executor, request, &mut self.console)?;
        self.duration += execution.duration;
        if self.measured.began.is_none() {
            (self.measured.began, self.measured.worker) = (execution.began, execution.worker);
        }
        self.measured.copies =
            self.measured.copies.max(execution.copies.filter(|count| *count > 1));
        self.measured.iterations = execution.iterations.filter(|count| *count > 1);
        let peak = execution.memory.peak;
        self.measured.peak_memory = self.measured.peak_memory.max(peak.map(Size));
        let devices = &request.placements[execution.placement].devices;
        let whole = execution.is_too_large_to_share.then(|| request.suite.least_memory(devices));
        self.peak = self.peak.max(peak).max(whole);
        if request.suite.activity && !devices.is_empty() {
            let why = match execution.copies {
                Some(_) => "its process ended before it could tell",
                None => "it does not run on gpugate's runner: use `gpugate init --drop-in`",
            };
            let unwatched = || Activity::Unwatched(why.to_owned());
            self.measured.activity = Some(execution.activity.clone().unwrap_or_else(unwatched));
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
        judgement.notes.append(&mut execution.notes);
        let has_failed =
            judgement.verdict.is_red() && matches!(judgement.outcome, Outcome::Failed(..));
        if has_failed && !execution.earlier.is_empty() {
            judgement.diagnosis =
                diagnose(self.executor, &alone, &execution.earlier, &mut self.console);
        }
        Settled { judgement, devices: placement.devices.clone() }
    }
}
