//! Runs one task: every copy and iteration of a body, and the checks that its markers ask for.

use std::sync::Mutex;

use gpugate_engine::protocol::{Function, Task, TaskReport};
use gpugate_rules::{Attempt, Failure, Outcome};

use super::{copies, ending, leak, panics};
use crate::leased::LeasedDevices;
use crate::registry::{FACTS, TESTS};

/// What the last custom fact returned.
static ANSWER: Mutex<Option<bool>> = Mutex::new(None);

/// Runs the task, and waits for whatever it left running on the devices.
pub(crate) fn execute(task: &Task, leased: &'static LeasedDevices) -> TaskReport {
    panics::install_hook();
    let attempt = leased.lend_to(|| match leased.contexts.as_ref().filter(|_| task.leak_check) {
        Some(contexts) => leak::check(contexts, || iterate(task, leased)),
        None => iterate(task, leased),
    });
    let answer = ANSWER.lock().expect("no holder panics").take();
    TaskReport { attempt, answer, ..TaskReport::default() }
}

fn iterate(task: &Task, leased: &'static LeasedDevices) -> Attempt {
    let function = task.function;
    let body = move || match leased.enter() {
        Ok(()) => call(function),
        Err(error) => Some(Outcome::NotRun(format!("the context cannot be used: {error}"))),
    };
    let mut outcomes = Vec::new();
    for _ in 0..task.iterations.get() {
        outcomes =
            copies::run(&task.name, task.copies.get() as usize, leased.contexts.is_some(), body);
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
    let fault = leased.contexts.as_ref().and_then(|contexts| contexts.synchronize().err());
    Attempt { outcomes, fault: fault.map(|error| error.name().to_string()) }
}

fn call(function: Function) -> Option<Outcome> {
    match function {
        Function::Test(index) => {
            let item = TESTS[index]();
            ending::observe(item.body, item.should_panic)
        }
        Function::Fact(index) => {
            let keep = |answer| *ANSWER.lock().expect("no holder panics") = Some(answer);
            ending::observe(|| (FACTS[index]().read)().map(keep), None)
        }
    }
}
