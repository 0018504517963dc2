//! Matches a run's results to the processes that ran them.

use std::collections::BTreeMap;

use gpugate_rules::{BinaryId, ResultRecord, Timestamp, WorkerEnd, WorkerRecord};

use crate::records::RunRecords;

/// A process that ran tests. Its moments are in order, and its bodies lie between the last two,
/// even if the clock was set back during the run.
pub struct Life<'run> {
    pub binary: &'run BinaryId,
    pub devices: &'run [usize],
    pub asked: Timestamp,
    pub started: Timestamp,
    pub ready: Timestamp,
    pub ended: Timestamp,
    pub end: &'run WorkerEnd,
    pub last_test: Option<&'run str>,
    /// The earliest first.
    pub bodies: Vec<BodySpan<'run>>,
}

/// The time for which a test's body ran.
pub struct BodySpan<'run> {
    pub result: &'run ResultRecord,
    pub began: Timestamp,
    pub ended: Timestamp,
}

impl<'run> BodySpan<'run> {
    fn of(result: &'run ResultRecord) -> Option<Self> {
        let began = result.measured.began?;
        let ended = Timestamp(began.0.saturating_add((result.seconds * 1e6) as u64));
        Some(Self { result, began, ended })
    }

    /// In microseconds.
    pub fn length(&self) -> u64 {
        self.ended.0 - self.began.0
    }
}

impl<'run> Life<'run> {
    fn recorded(worker: &'run WorkerRecord) -> Self {
        let mut moments = [worker.asked, worker.started, worker.ready, worker.ended];
        moments.sort();
        let [asked, started, ready, ended] = moments;
        let WorkerRecord { binary, devices, end, last_test, .. } = worker;
        let (last_test, bodies) = (last_test.as_deref(), Vec::new());
        Self { binary, devices, asked, started, ready, ended, end, last_test, bodies }
    }

    /// A process that left no record of its own: it had no device, is not a worker, or was killed.
    fn inferred(bodies: Vec<BodySpan<'run>>) -> Self {
        let BodySpan { result, began, ended } = bodies[0];
        Self {
            binary: &result.binary,
            devices: &result.devices,
            asked: result.measured.asked.map_or(began, |asked| asked.min(began)),
            started: began,
            ready: began,
            ended: bodies.iter().map(|body| body.ended).fold(ended, Timestamp::max),
            end: &WorkerEnd::Retired,
            last_test: None,
            bodies,
        }
    }

    /// A result does not tell when its test was run again, so a worker that was started for that
    /// has no body. It was busy all the same.
    pub fn is_busy_throughout(&self) -> bool {
        self.bodies.is_empty() && matches!(self.end, WorkerEnd::SingleUse(_))
    }
}

pub fn of(run: &RunRecords) -> Vec<Life<'_>> {
    let results = run.tests().flat_map(|(.., test)| &test.results);
    let mut bodies = Vec::from_iter(results.filter_map(BodySpan::of));
    bodies.sort_by_key(|body| body.began);

    // A process id can be used again, so a worker is known by that and by when it ended.
    let (mut lives, mut by_id) = (Vec::new(), BTreeMap::new());
    for worker in &run.workers {
        by_id.insert((worker.id, worker.ended), lives.len());
        lives.push(Life::recorded(worker));
    }
    let mut unrecorded = BTreeMap::<_, Vec<_>>::new();
    for body in bodies {
        let Some(id) = body.result.measured.worker else {
            lives.push(Life::inferred(vec![body]));
            continue;
        };
        let next_to_end = by_id.range((id, body.began)..=(id, Timestamp(u64::MAX))).next();
        match next_to_end.map(|(_, &index)| &mut lives[index]).filter(|it| it.ready <= body.began) {
            // A result's time includes its retries, which ran in other workers.
            Some(life) => life.bodies.push(BodySpan { ended: body.ended.min(life.ended), ..body }),
            None => unrecorded.entry((&body.result.binary, id)).or_default().push(body),
        }
    }
    lives.extend(unrecorded.into_values().map(Life::inferred));
    lives
}
