//! Divides a run's time on the clock among the things that it was doing.

use serde::Serialize;

use super::lives::Life;

/// In microseconds. The parts add up to the length of the run, but for rounding.
#[derive(Debug, Default, Serialize)]
pub struct TimeSpent {
    /// Each moment is shared equally among the workers that are running a test or starting.
    testing: f64,
    starting: f64,
    /// No worker was doing either, and one was waiting for a device.
    waiting: f64,
    /// No worker was even waiting.
    idle: f64,
}

#[derive(Clone, Copy)]
enum WorkerPhase {
    Testing,
    Starting,
    Waiting,
}

impl TimeSpent {
    pub fn of(lives: &[Life<'_>]) -> Self {
        let mut changes = Vec::new();
        let mut add = |phase, from, to| changes.extend([(from, phase, 1.0), (to, phase, -1.0)]);
        for life in lives {
            add(WorkerPhase::Waiting, life.asked, life.started);
            add(WorkerPhase::Starting, life.started, life.ready);
            life.bodies.iter().for_each(|body| add(WorkerPhase::Testing, body.began, body.ended));
            let busy_from = if life.is_busy_throughout() { life.ready } else { life.ended };
            add(WorkerPhase::Testing, busy_from, life.ended);
        }
        changes.sort_unstable_by_key(|(moment, ..)| *moment);

        let (mut spent, mut workers) = (Self::default(), [0.0; 3]);
        for (&(moment, phase, change), (next, ..)) in changes.iter().zip(changes.iter().skip(1)) {
            workers[phase as usize] += change;
            let ([testing, starting, waiting], length) = (workers, (next.0 - moment.0) as f64);
            if testing + starting > 0.0 {
                spent.testing += length * testing / (testing + starting);
                spent.starting += length * starting / (testing + starting);
            } else if waiting > 0.0 {
                spent.waiting += length;
            } else {
                spent.idle += length;
            }
        }
        spent
    }
}
