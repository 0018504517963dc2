//! Why workers had to be started anew, what that cost, and what would mend it.

use std::time::Duration;

use gpugate_rules::{FreshReason, Leftover, Timestamp, WorkerEnd};

/// Why workers ended in one way.
pub struct WorkerCause {
    /// Words that follow a count of workers.
    pub words: String,
    /// What would spare them, if anything would.
    pub advice: Option<String>,
}

/// For how long at least one worker was starting, given when each was started and was ready.
pub fn time_spent_starting(starts: impl Iterator<Item = (Timestamp, Timestamp)>) -> Duration {
    let mut starts = Vec::from_iter(starts);
    starts.sort();
    let (mut total, mut counted_to) = (Duration::ZERO, Timestamp(0));
    for (started, ready) in starts {
        total += ready.since(started.max(counted_to));
        counted_to = counted_to.max(ready);
    }
    total
}

/// Why workers that ended in this way were needed. One that retired needs no explaining.
pub fn explain(end: &WorkerEnd) -> Option<WorkerCause> {
    let (words, advice) = match end {
        WorkerEnd::Retired => return None,
        WorkerEnd::Replaced(leftover) => {
            let words = format!("because tests ended with {leftover}");
            return Some(WorkerCause { words, advice: Some(mend(leftover)) });
        }
        WorkerEnd::SingleUse(FreshReason::Isolated) => (
            "for tests that get a process of their own",
            Some(
                "To share workers, leave out `isolated` and GPUGATE_ISOLATION, and give plain \
                 tests a `[[require]]` with `gpus = 1`",
            ),
        ),
        WorkerEnd::SingleUse(FreshReason::VagueXfail) => (
            "for xfails that do not say which failure they expect",
            Some("Add `matches = \"TEXT\"` to those xfails"),
        ),
        WorkerEnd::SingleUse(FreshReason::Rerun) => ("to retry or diagnose failures", None),
        WorkerEnd::SingleUse(FreshReason::Fact) => ("to read custom facts", None),
    };
    Some(WorkerCause { words: words.to_owned(), advice: advice.map(str::to_owned) })
}

fn mend(leftover: &Leftover) -> String {
    let advice = match leftover {
        Leftover::Variable(name) => {
            return format!(
                "If later tests may see it, add `keep_env = [{name:?}]` under `[workers]` in \
                 .config/gpugate.toml"
            );
        }
        Leftover::Failure | Leftover::Fault => {
            "Fix those tests. A worker is never used after a failure"
        }
        Leftover::Panic => {
            "Give each `#[should_panic]` its `expected = \"TEXT\"`, and use `requires` for a `skip!`"
        }
        Leftover::Thread(_) => {
            "Join the thread before the test ends, or start it only once in each process"
        }
        Leftover::Memory => {
            "Free the memory, or the runtime's cache, in a `#[gpugate::after_each]`"
        }
        Leftover::ChildProcess => "Wait for the process before the test ends",
        Leftover::Setting(_) | Leftover::WorkingDirectory | Leftover::Output => {
            "Put it back before the test ends, or in a `#[gpugate::after_each]`"
        }
    };
    advice.to_owned()
}
