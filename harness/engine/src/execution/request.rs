//! What an executor is asked, and what it answers.

use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use gpugate_rules::{
    Activity, Attempt, FreshReason, Outcome, Placement, ProblemKind, ProblemRecord, Record,
    RunPlan, Timestamp, Verdict, judge,
};

use crate::console::{Caller, Console};
use crate::devices::health;
use crate::lease::queue::{Claim, ClaimKind};
use crate::lease::{Lease, Ledger, LongWait, MemorySeen};
use crate::planning::{Nesting, Suite};
use crate::protocol::{Function, MemoryUse, StartFailure, Task, TaskReport, Variables};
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

    /// Whether what a body prints reaches the console that `execute` is given.
    fn relays_output(&self) -> bool {
        true
    }

    /// Ends the processes that tests have shared, and returns what went wrong with any of them.
    fn finish(&self) -> Vec<ProblemRecord> {
        Vec::new()
    }
}

/// What has gone wrong that is no single test's fault.
#[derive(Debug, Default)]
pub(crate) struct Problems(Mutex<Vec<ProblemRecord>>);

impl Problems {
    /// Records that a process `ended` badly, after these tests had shared it.
    pub fn add(&self, suite: &Suite, tests: &str, ended: &Outcome) {
        let Outcome::Failed(_, how) = ended else { return };
        let problem = ProblemRecord {
            kind: ProblemKind::SharedProcessDied,
            text: format!("{}: a process that ran {tests} ended badly: {how}", suite.binary),
            fix: "To find the test at fault, give each a process of its own: run them under \
                  nextest with GPUGATE_ISOLATION=process"
                .to_owned(),
        };
        self.report(suite, problem);
    }

    /// Records a problem, and keeps it for whoever decides the run's exit code.
    pub fn report(&self, suite: &Suite, problem: ProblemRecord) {
        // A record file that cannot be written has failed its tests already.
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
    /// The memory that it is known to take of each device, or 0.
    pub(crate) memory: u64,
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
    /// Whether its process lived to wait for its devices, so that any fault is in the attempt.
    pub was_synchronized: bool,
    /// What was seen of its memory.
    pub memory: MemorySeen,
    /// Whether it ran out of memory beside others, and then took an amount that is not known.
    pub is_too_large_to_share: bool,
    /// What it gave its devices to do, if that was asked for.
    pub activity: Option<Activity>,
    /// What compute-sanitizer found meanwhile, or its refusal to look.
    pub finding: Option<Outcome>,
    /// What people should know of how it was run.
    pub notes: Vec<String>,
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

    /// The outcome of a process, begun at `since`, that got no context on this placement.
    pub fn start_failed(&self, placement: usize, since: SystemTime, why: StartFailure) -> Outcome {
        health::start_failed(self.suite, &self.placements[placement].devices, since, why)
    }

    pub(crate) fn needs_lease(&self) -> bool {
        // A nested binary would wait for the very body that waits for it.
        !self.placements[0].devices.is_empty() && self.suite.nesting == Nesting::TopLevel
    }

    /// The claim that any of its placements would satisfy, unless it needs no lease.
    pub(crate) fn claim(&self) -> Option<Claim> {
        if !self.needs_lease() {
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
            kind: match self.plan.exclusive {
                true => ClaimKind::Exclusive,
                false => ClaimKind::Shared { keeps: MemoryUse::CONTEXT },
            },
        })
    }

    /// Waits for its lease, for an executor that has no pool to do that.
    pub fn lease(&self, console: &mut dyn Console) -> Result<Option<Lease>, Outcome> {
        self.alone().claim().map(|claim| wait_for(&claim, console)).transpose()
    }
}

/// Queues for `claim`, until it is granted or the caller has gone.
pub(super) fn wait_for(claim: &Claim, console: &mut dyn Console) -> Result<Lease, Outcome> {
    let ledger = Ledger::in_folder(&runtime_folder().map_err(cannot_lease)?);
    let mut wait = LongWait::start();
    loop {
        let leased = ledger.lease(claim, || {
            wait.mention(&ledger, claim, console);
            console.caller() == Caller::Waiting
        });
        if let Some(lease) = leased.map_err(cannot_lease)? {
            return Ok(lease);
        }
        // A suspended run must not hold a place in any queue, so it queues again later.
        console.until_resumed()?;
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
    fn from(TaskReport { attempt, answer, printed_its_error, activity, .. }: TaskReport) -> Self {
        let was_synchronized = true;
        Self { attempt, answer, printed_its_error, activity, was_synchronized, ..Self::default() }
    }
}
