//! When one run's workers waited, made contexts and ran tests, and why they ended.
//!
//! A timeline's size is bounded, whatever the number of tests: short tests are drawn together.

mod lives;
mod spent;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gpugate_rules::{BinaryId, Timestamp, WorkerEnd};
use lives::{BodySpan, Life};
use serde::Serialize;
use spent::TimeSpent;

use super::replacements::{explain, time_spent_starting};
use crate::output::plain_line;
use crate::records::RunRecords;

/// Of more workers than this, the longest-lived are drawn.
const MOST_WORKERS: usize = 1000;
/// A test is drawn by itself if it takes one part in this many of its run. So is a pause.
const RESOLUTION: u64 = 250;

/// Times are in microseconds, and moments count from its start.
#[derive(Debug, Serialize)]
pub struct Timeline {
    /// When the first test or worker was asked for.
    start: Timestamp,
    length: u64,
    spent: TimeSpent,
    /// The costliest first.
    endings: Vec<Ending>,
    slowest: Option<Stretch>,
    workers: Vec<DrawnWorker>,
    /// How many workers there were, drawn or not.
    all_workers: usize,
    /// The tests that the other fields refer to.
    #[serde(skip)]
    pub tests: Vec<(BinaryId, String)>,
}

/// An index into [`Timeline::tests`].
#[derive(Debug, Clone, Copy, Serialize)]
struct TestIndex(usize);

/// The workers that ended early for one cause.
#[derive(Debug, Serialize)]
struct Ending {
    /// Words that follow a count of workers.
    cause: String,
    advice: Option<String>,
    is_replacement: bool,
    workers: usize,
    /// For how long at least one of them was starting.
    starting: u64,
    /// The last test of the first of them.
    example: Option<TestIndex>,
}

#[derive(Debug, Serialize)]
struct DrawnWorker {
    devices: Vec<usize>,
    asked: u64,
    started: u64,
    ready: u64,
    ended: u64,
    stretches: Vec<Stretch>,
    /// An index into [`Timeline::endings`].
    ending: Option<usize>,
    last: Option<TestIndex>,
}

/// One test, or several short ones in a row.
#[derive(Debug, Serialize)]
struct Stretch {
    from: u64,
    to: u64,
    tests: usize,
    /// The test, if there is only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    test: Option<TestIndex>,
}

impl Timeline {
    /// There is none if the run recorded no times.
    pub fn of(run: &RunRecords) -> Option<Self> {
        let mut lives = lives::of(run);
        let start = lives.iter().map(|life| life.asked).min()?;
        let length = lives.iter().map(|life| life.ended.0 - start.0).max()?.max(1);
        let mut drawing = Drawing { start, shortest: length / RESOLUTION, tests: Vec::new() };

        let by_cause = early_ends(&lives);
        let causes = Vec::from_iter(by_cause.iter().map(|alike| alike[0].end));
        let endings = by_cause.iter().map(|alike| drawing.ending(alike)).collect();
        let bodies = lives.iter().flat_map(|life| &life.bodies);
        let slowest = bodies.max_by_key(|body| body.length());
        let slowest = slowest.map(|body| drawing.stretch(std::slice::from_ref(body)));
        let (spent, all_workers) = (TimeSpent::of(&lives), lives.len());

        lives.sort_by_key(|life| Reverse(life.ended.since(life.asked)));
        let drawn = lives.iter().take(MOST_WORKERS);
        let workers = drawn.map(|life| drawing.worker(life, &causes)).collect();
        Some(Self {
            start,
            length,
            spent,
            endings,
            slowest,
            workers,
            all_workers,
            tests: drawing.tests,
        })
    }
}

/// The workers that did not simply retire, by cause. The costliest cause comes first.
fn early_ends<'a, 'run>(lives: &'a [Life<'run>]) -> Vec<Vec<&'a Life<'run>>> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for life in lives.iter().filter(|life| *life.end != WorkerEnd::Retired) {
        by_cause.entry(life.end).or_default().push(life);
    }
    let mut groups = Vec::from_iter(by_cause.into_values());
    groups.sort_by_cached_key(|alike| Reverse(time_to_start(alike)));
    groups
}

fn time_to_start(lives: &[&Life<'_>]) -> u64 {
    time_spent_starting(lives.iter().map(|life| (life.started, life.ready))).as_micros() as u64
}

/// Turns moments into offsets, and tests into indices.
struct Drawing {
    start: Timestamp,
    /// The shortest test or pause that is drawn by itself.
    shortest: u64,
    tests: Vec<(BinaryId, String)>,
}

impl Drawing {
    fn offset(&self, moment: Timestamp) -> u64 {
        moment.0 - self.start.0
    }

    fn index(&mut self, binary: &BinaryId, test: &str) -> TestIndex {
        self.tests.push((binary.clone(), test.to_owned()));
        TestIndex(self.tests.len() - 1)
    }

    fn last_test(&mut self, life: &Life<'_>) -> Option<TestIndex> {
        life.last_test.map(|test| self.index(life.binary, test))
    }

    fn ending(&mut self, alike: &[&Life<'_>]) -> Ending {
        let cause = explain(alike[0].end).expect("these workers did not retire");
        Ending {
            cause: plain_line(&cause.words),
            advice: cause.advice.as_deref().map(plain_line),
            is_replacement: matches!(alike[0].end, WorkerEnd::Replaced(_)),
            workers: alike.len(),
            starting: time_to_start(alike),
            example: self.last_test(alike[0]),
        }
    }

    fn stretch(&mut self, bodies: &[BodySpan<'_>]) -> Stretch {
        let (first, last) = (&bodies[0], &bodies[bodies.len() - 1]);
        let test =
            (bodies.len() == 1).then(|| self.index(&first.result.binary, &first.result.test));
        let (from, to) = (self.offset(first.began), self.offset(last.ended));
        Stretch { from, to, tests: bodies.len(), test }
    }

    fn worker(&mut self, life: &Life<'_>, causes: &[&WorkerEnd]) -> DrawnWorker {
        let shortest = self.shortest;
        let together = life.bodies.chunk_by(|a, b| {
            a.length().max(b.length()).max(b.began.0.saturating_sub(a.ended.0)) < shortest
        });
        let ending = causes.iter().position(|cause| *cause == life.end);
        DrawnWorker {
            devices: life.devices.to_vec(),
            asked: self.offset(life.asked),
            started: self.offset(life.started),
            ready: self.offset(life.ready),
            ended: self.offset(life.ended),
            stretches: together.map(|bodies| self.stretch(bodies)).collect(),
            ending,
            last: ending.and_then(|_| self.last_test(life)),
        }
    }
}
