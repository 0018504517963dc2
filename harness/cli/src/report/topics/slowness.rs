//! Finds why a machine's workers could not be shared, where that cost real time.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use gpugate_rules::{FreshReason, Leftover, WorkerEnd, WorkerRecord};

use super::topic::TopicItem;
use crate::report::column::Column;

/// Learning what a suite's runtime sets up takes up to three workers, and needs no mending.
const MIN_WORKERS: usize = 4;
const MIN_COST: Duration = Duration::from_secs(1);
/// A cause must also have cost one part in so many of the time that the runs took.
const MIN_SHARE: u32 = 10;

/// The causes that are worth mending, the dearest first.
pub fn causes(column: &Column) -> Vec<TopicItem<'static>> {
    let mut by_cause = BTreeMap::<_, Vec<&WorkerRecord>>::new();
    for worker in column.runs.iter().flat_map(|run| &run.workers) {
        by_cause.entry((&worker.binary, &worker.end)).or_default().push(worker);
    }
    let elapsed = column.runs.iter().filter_map(|run| span(&run.workers));
    let least = MIN_COST.max(elapsed.fold(Duration::ZERO, Duration::saturating_add) / MIN_SHARE);
    let mut found = Vec::from_iter(by_cause.into_iter().filter_map(|((binary, end), workers)| {
        let cost = time_spent_starting(&workers);
        let (cause, advice) =
            explain(end).filter(|_| workers.len() >= MIN_WORKERS && cost >= least)?;
        let (number, seconds) = (workers.len(), cost.as_secs_f64());
        let last = workers.iter().find_map(|worker| worker.last_test.as_ref());
        let example = last.map(|test| format!(" (the first was `{test}`)")).unwrap_or_default();
        let text =
            format!("{binary} took {seconds:.1} s to start {number} workers {cause}{example}");
        Some((cost, TopicItem { advice: Some(advice), ..TopicItem::new(text) }))
    }));
    found.sort_by_key(|(cost, _)| Reverse(*cost));
    found.into_iter().map(|(_, item)| item).collect()
}

fn span(workers: &[WorkerRecord]) -> Option<Duration> {
    let first = workers.iter().map(|worker| worker.asked).min()?;
    Some(workers.iter().map(|worker| worker.ended).max()?.since(first))
}

/// For how long at least one of these workers was starting.
fn time_spent_starting(workers: &[&WorkerRecord]) -> Duration {
    let mut starts = Vec::from_iter(workers.iter().map(|worker| (worker.started, worker.ready)));
    starts.sort();
    let (mut total, mut counted_to) = (Duration::ZERO, starts[0].0);
    for (started, ready) in starts {
        total += ready.since(started.max(counted_to));
        counted_to = counted_to.max(ready);
    }
    total
}

/// Why workers that ended in this way were needed, and what would mend that.
fn explain(end: &WorkerEnd) -> Option<(String, String)> {
    let (cause, advice) = match end {
        WorkerEnd::Replaced(leftover) => {
            return Some((format!("because tests ended with {leftover}"), mend(leftover)));
        }
        WorkerEnd::SingleUse(FreshReason::Isolated) => (
            "for tests that get a process of their own",
            "To share workers, leave out `isolated` and GPUGATE_ISOLATION, and give plain tests a \
             `[[require]]` with `gpus = 1`",
        ),
        WorkerEnd::SingleUse(FreshReason::VagueXfail) => (
            "for xfails that do not say which failure they expect",
            "Add `matches = \"TEXT\"` to those xfails",
        ),
        _ => return None,
    };
    Some((cause.to_owned(), advice.to_owned()))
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
