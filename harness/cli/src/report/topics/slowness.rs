//! Finds why a machine's workers could not be shared, where that cost real time.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use gpugate_rules::WorkerRecord;

use super::topic::TopicItem;
use crate::report::column::Column;
use crate::report::replacements::{WorkerCause, explain, time_spent_starting};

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
        let cost = time_spent_starting(workers.iter().map(|worker| (worker.started, worker.ready)));
        let WorkerCause { words, advice } =
            explain(end).filter(|_| workers.len() >= MIN_WORKERS && cost >= least)?;
        let (number, seconds) = (workers.len(), cost.as_secs_f64());
        let last = workers.iter().find_map(|worker| worker.last_test.as_ref());
        let example = last.map(|test| format!(" (the first was `{test}`)")).unwrap_or_default();
        let text =
            format!("{binary} took {seconds:.1} s to start {number} workers {words}{example}");
        Some((cost, TopicItem { advice: Some(advice?), ..TopicItem::new(text) }))
    }));
    found.sort_by_key(|(cost, _)| Reverse(*cost));
    found.into_iter().map(|(_, item)| item).collect()
}

fn span(workers: &[WorkerRecord]) -> Option<Duration> {
    let first = workers.iter().map(|worker| worker.asked).min()?;
    Some(workers.iter().map(|worker| worker.ended).max()?.since(first))
}
