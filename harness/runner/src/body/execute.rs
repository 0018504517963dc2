//! Runs one task: every copy and iteration of a body, and the checks that its markers ask for.

use std::sync::OnceLock;

use gpugate_capabilities::Size;
use gpugate_capabilities::driver::DeviceWork;
use gpugate_engine::protocol::{Function, Task, TaskReport};
use gpugate_rules::{Activity, Attempt, Failure, Outcome};

use super::{copies, ending, leak, panics};
use crate::leased::LeasedDevices;
use crate::registry::{AFTER_EACH, FACTS, PLAIN_TESTS, TESTS};

/// One task on its way to a report.
struct Running<'a> {
    task: &'a Task,
    leased: &'static LeasedDevices,
    /// What the function returned, if it is a fact.
    answer: OnceLock<bool>,
    /// Set if it is a plain test that has returned an error.
    printed_its_error: OnceLock<()>,
}

/// Runs the task, and waits for whatever it left running on the devices.
pub(crate) fn execute(task: &Task, leased: &'static LeasedDevices) -> TaskReport {
    panics::install_hook();
    let running = Running::new(task, leased);
    // What was done since the last test is no part of this one.
    take_activity(leased);
    let attempt = leased.lend_to(|| match leased.contexts.as_ref().filter(|_| task.leak_check) {
        Some(contexts) => leak::check(leased, contexts, || running.iterate()),
        None => running.iterate(),
    });
    TaskReport { activity: take_activity(leased), ..running.report(attempt) }
}

/// What the devices were given to do since the last call, if that is to be counted.
fn take_activity(leased: &LeasedDevices) -> Option<Activity> {
    Some(match leased.counter.as_ref()? {
        Ok(counter) => {
            let DeviceWork { launches, copies, peak_bytes } = counter.take_work();
            Activity::Measured { launches, copies, peak_memory: Size(peak_bytes) }
        }
        Err(why) => Activity::Unwatched(why.clone()),
    })
}

/// Runs the task's body once on this thread, while others may be running too.
pub(crate) fn execute_beside_others(task: &Task, leased: &'static LeasedDevices) -> TaskReport {
    let running = Running::new(task, leased);
    let outcome = running.call();
    let outcomes = panics::take_inexcusable().map(Outcome::NotRun).into_iter().chain(outcome);
    running.report(Attempt { outcomes: outcomes.collect(), fault: None })
}

impl<'a> Running<'a> {
    fn new(task: &'a Task, leased: &'static LeasedDevices) -> Self {
        Self { task, leased, answer: OnceLock::new(), printed_its_error: OnceLock::new() }
    }

    fn report(self, attempt: Attempt) -> TaskReport {
        let (answer, printed_its_error) =
            (self.answer.into_inner(), self.printed_its_error.get().is_some());
        TaskReport { attempt, answer, printed_its_error, ..TaskReport::default() }
    }

    fn iterate(&self) -> Attempt {
        let (task, contexts) = (self.task, self.leased.contexts.as_ref());
        let body = copies::Body { run: &|| self.call(), after_all: &|| self.run_hooks() };
        let mut outcomes = Vec::new();
        for _ in 0..task.iterations.get() {
            outcomes = copies::run(&task.name, task.copies.get() as usize, body);
            if outcomes.iter().any(|outcome| *outcome != Outcome::Passed) {
                break;
            }
        }
        outcomes.dedup();
        outcomes.splice(..0, panics::take_inexcusable().map(Outcome::NotRun));
        // `join` tells only that a thread panicked, so what it said is added, for `matches`.
        let elsewhere = panics::take_from_other_threads();
        for outcome in &mut outcomes {
            if let Outcome::Failed(Failure::Fail, message) = outcome {
                message.push_str(&elsewhere);
            }
        }
        let fault = contexts.and_then(|contexts| contexts.synchronize().err());
        Attempt { outcomes, fault: fault.map(|error| error.name().to_string()) }
    }

    /// Runs one copy of the function on this thread.
    fn call(&self) -> Option<Outcome> {
        match self.task.function {
            Function::Fact(index) => {
                let read = || (FACTS[index]().read)().map(|answer| _ = self.answer.set(answer));
                self.enter().or_else(|| ending::observe(read, None))
            }
            Function::Test(index) if let Some(item) = TESTS.get(index).map(|item| item()) => {
                self.enter().or_else(|| ending::observe(item.body, item.should_panic))
            }
            // No context is made current, so a plain test that forgets to do that still fails.
            Function::Test(_) => {
                let Some(plain) = PLAIN_TESTS.get().and_then(|all| all.named(&self.task.name))
                else {
                    return Some(Outcome::NotRun("the worker does not have this test".to_owned()));
                };
                let body = || (plain.body)().inspect_err(|_| _ = self.printed_its_error.set(()));
                ending::observe(body, plain.should_panic)
            }
        }
    }

    /// Makes the leased context current on this thread, or gives the outcome of failing to.
    fn enter(&self) -> Option<Outcome> {
        let error = self.leased.enter().err()?;
        Some(Outcome::NotRun(format!("the context cannot be used: {error}")))
    }

    /// Runs the `#[after_each]` functions, and gives the failure of the first that fails.
    fn run_hooks(&self) -> Option<Outcome> {
        let applies =
            self.leased.contexts.is_some() && matches!(self.task.function, Function::Test(_));
        AFTER_EACH.iter().filter(|_| applies).map(|item| item()).find_map(|hook| {
            match self.enter().or_else(|| ending::observe(hook.run, None))? {
                Outcome::Passed | Outcome::Skipped(_) => None,
                Outcome::Failed(kind, why) => Some(Outcome::Failed(
                    kind,
                    format!("`{}` failed after the test: {why}", hook.name),
                )),
                other => Some(other),
            }
        })
    }
}
