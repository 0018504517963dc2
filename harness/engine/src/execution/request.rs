//! What an executor is asked, and what it answers.

use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use gpugate_rules::{
    Attempt, FreshReason, Outcome, Placement, ProblemKind, ProblemRecord, Record, RunPlan,
    Timestamp, Verdict, judge,
};

use crate::console::{Caller, Console};
use crate::lease::queue::Claim;
use crate::lease::{Lease, Ledger, LongWait};
use crate::planning::{Nesting, Suite};
use crate::protocol::{Function, Task, TaskReport, Variables};
use crate::run::runtime_folder;
use crate::scheduler::Sharing;

/// Something that runs bodies.
pub trait Executor: Send + Sync {
    /// Runs the request's function once, with all its copies and iterations. The error is the
    /// outcome of a test that never got to start.
    fn execute(
        &self,
        request: &ExecRequest<'_>,
        console: &mut dyn Console,
    ) -> Result<Execution, Outcome>;

    /// Ends the processes that tests have shared, and returns what went wrong with any of them.
    fn finish(&self) -> Vec<ProblemRecord> {
        Vec::new()
    }
}

/// What has gone wrong with the processes that an executor's tests shared.
#[derive(Debug, Default)]
pub(crate) struct Problems(Mutex<Vec<ProblemRecord>>);

impl Problems {
    /// Records that such a process `ended` badly, after it had run these tests.
    pub fn add(&self, suite: &Suite, tests: &str, ended: &Outcome) {
        let Outcome::Failed(_, how) = ended else { return };
        let problem = ProblemRecord {
            kind: ProblemKind::SharedProcessDied,
            text: format!("{}: a process that ran {tests} ended badly: {how}", suite.binary),
            fix: "To find the test at fault, give each a process of its own: run them under \
                  nextest with GPUGATE_ISOLATION=process"
                .to_owned(),
        };
        // A record file that cannot be written has failed those tests already.
        suite.record(Record::Problem(problem.clone())).ok();
        self.0.lock().expect("no holder panics").push(problem);
    }

    pub fn take(&self) -> Vec<ProblemRecord> {
        std::mem::take(&mut self.0.lock().expect("no holder panics"))
    }
}

/// One execution of a test, or of a custom fact.
#[derive(Clone, Copy)]
pub struct ExecRequest<'a> {
    /// Its binary.
    pub suite: &'a Suite,
    /// Its name.
    pub name: &'a str,
    /// Its plan.
    pub plan: &'a RunPlan,
    /// Any one of these will do.
    pub placements: &'a [Placement],
    pub(crate) function: Function,
    pub(crate) sharing: Sharing,
    pub(crate) variables: &'a Variables,
    /// Whether it has a `#[should_panic]` that says which panic.
    pub(crate) expects_panic: bool,
    /// A test to run first in the same process, to see whether that makes this one fail.
    pub(crate) preceded_by: Option<&'a Arc<EarlierTest>>,
}

/// All that is needed to run a test again as a worker once ran it.
#[derive(Debug)]
pub struct EarlierTest {
    pub(crate) task: Task,
    pub(crate) variables: Variables,
    pub(crate) timeout: Option<Duration>,
    pub(crate) serial: Vec<String>,
}

/// The one result that may be taken from a worker in which other tests have panicked.
#[derive(Debug)]
pub(crate) struct Expectation {
    plan: RunPlan,
    placement: Placement,
    expects_panic: bool,
}

impl Expectation {
    pub fn is_met_by(&self, attempt: &Attempt) -> bool {
        match judge(&self.plan, &self.placement, attempt).verdict {
            Verdict::Pass => self.expects_panic,
            verdict => verdict == Verdict::Xfail,
        }
    }
}

/// What came of an [`ExecRequest`].
#[derive(Debug, Default)]
pub struct Execution {
    /// What the function did.
    pub attempt: Attempt,
    /// What it returned, if it is a fact.
    pub answer: Option<bool>,
    /// The index of the placement that it had.
    pub placement: usize,
    /// How long it ran.
    pub duration: Duration,
    /// When it began.
    pub began: Option<Timestamp>,
    /// How many copies ran at once, from an executor that can make copies.
    pub copies: Option<u32>,
    /// How many times each was to run, likewise.
    pub iterations: Option<u32>,
    /// The process id of its worker, if it had one.
    pub worker: Option<u32>,
    /// Whether it returned an error that it could only print.
    pub printed_its_error: bool,
    /// The last tests that its worker ran before it, oldest first, if it was that worker's last.
    pub earlier: Vec<Arc<EarlierTest>>,
}

impl Execution {
    /// The same, for a `task` that `began` then and has just ended.
    pub fn of_task(self, task: &Task, began: SystemTime) -> Self {
        let (copies, iterations) = (Some(task.copies.get()), Some(task.iterations.get()));
        Self { copies, iterations, ..self.since(began) }
    }

    /// The same, for something that `began` then and has just ended.
    pub(crate) fn since(self, began: SystemTime) -> Self {
        Self { duration: began.elapsed().unwrap_or_default(), began: Some(began.into()), ..self }
    }
}

impl ExecRequest<'_> {
    /// What to run on the placement of this index.
    pub fn task(&self, placement: usize) -> Task {
        // A fault ends the context for every other copy and round, and a nested binary is already
        // started once by each copy and round of its parent.
        let is_repeated = matches!(self.function, Function::Test(_))
            && !self.plan.expect_fault
            && self.suite.nesting == Nesting::TopLevel;
        let (asked, iterations) = match is_repeated {
            true => (self.suite.threads_per_test, self.suite.iterations),
            false => (NonZeroU32::MIN, NonZeroU32::MIN),
        };
        let copies = self.plan.copies(&self.placements[placement], asked);
        let (function, name) = (self.function, self.name.to_owned());
        let expects_panic = self.sharing == Sharing::ExpectedFailures;
        Task { function, name, copies, iterations, leak_check: self.plan.leak_check, expects_panic }
    }

    /// What is expected on the placement of this index, if the test shares a worker with others
    /// that panic.
    pub(crate) fn expectation(&self, placement: usize) -> Option<Expectation> {
        (self.sharing == Sharing::ExpectedFailures).then(|| Expectation {
            plan: self.plan.clone(),
            placement: self.placements[placement].clone(),
            expects_panic: self.expects_panic,
        })
    }

    /// The same test again, in a process of its own.
    pub(crate) fn alone(&self) -> Self {
        Self { sharing: Sharing::Fresh(FreshReason::Rerun), ..*self }
    }

    /// The claim that any of its placements would satisfy, unless it needs no lease.
    pub(crate) fn claim(&self) -> Option<Claim> {
        // A nested binary would wait for the very body that waits for it.
        if self.placements[0].devices.is_empty() || self.suite.nesting == Nesting::InsideTest {
            return None;
        }
        let slots = |placement: &Placement| {
            placement.devices.iter().map(|&index| self.suite.devices[index].slots.clone()).collect()
        };
        let is_one_test = self.plan.exclusive || self.sharing.is_fresh();
        let user = if is_one_test { self.name } else { "worker" };
        Some(Claim {
            holder: format!("{} {user} (process {})", self.suite.binary, std::process::id()),
            choices: self.placements.iter().map(slots).collect(),
            exclusive: self.plan.exclusive,
        })
    }

    /// Waits for its lease, for an executor that has no pool to do that.
    pub fn lease(&self, console: &mut dyn Console) -> Result<Option<Lease>, Outcome> {
        let Some(claim) = self.alone().claim() else {
            return Ok(None);
        };
        let mut wait = LongWait::start();
        let leased = runtime_folder().and_then(|folder| {
            let ledger = Ledger::in_folder(&folder);
            ledger.lease(&claim, || {
                wait.mention(&ledger, &claim, console);
                console.caller() != Caller::Gone
            })
        });
        leased.map_err(cannot_lease)?.ok_or(Outcome::Interrupted).map(Some)
    }
}

pub(crate) fn cannot_lease(error: crate::error::Error) -> Outcome {
    Outcome::NotRun(format!("cannot lease a GPU: {error}"))
}

impl From<Outcome> for Execution {
    fn from(outcome: Outcome) -> Self {
        Self { attempt: outcome.into(), ..Self::default() }
    }
}

impl From<TaskReport> for Execution {
    fn from(TaskReport { attempt, answer, printed_its_error, .. }: TaskReport) -> Self {
        Self { attempt, answer, printed_its_error, ..Self::default() }
    }
}
