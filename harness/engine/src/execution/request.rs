//! What an executor is asked, and what it answers.

use std::num::NonZeroU32;
use std::time::Duration;

use gpugate_rules::{Attempt, Outcome, Placement, RunPlan};

use crate::console::{Caller, Console};
use crate::lease::queue::Claim;
use crate::lease::{Lease, Ledger, LongWait};
use crate::planning::{Nesting, Suite};
use crate::protocol::{Function, Task, Variables};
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
    /// The last tests that its process ran before it, oldest first, if it did not pass.
    pub earlier: Vec<String>,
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
        Task { function, name, copies, iterations, leak_check: self.plan.leak_check }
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
        let is_one_test = self.plan.exclusive || self.sharing == Sharing::Fresh;
        let user = if is_one_test { self.name } else { "worker" };
        Some(Claim {
            holder: format!("{} {user} (process {})", self.suite.binary, std::process::id()),
            choices: self.placements.iter().map(slots).collect(),
            exclusive: self.plan.exclusive,
        })
    }

    /// Waits for its lease, for an executor that has no pool to do that.
    pub fn lease(&self, console: &mut dyn Console) -> Result<Option<Lease>, Outcome> {
        let Some(claim) = Self { sharing: Sharing::Fresh, ..*self }.claim() else {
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
