//! Decides when waiting costs more than another worker.

use std::time::Duration;

use crate::suite::{DeviceInfo, Header};

/// Tests shorter than this are mostly driver calls, and a GPU runs one context at a time.
const SHORT: Duration = Duration::from_millis(3);
/// For those, further workers only hide the hand-over between tests, and this many hide it all.
const MOST_FOR_SHORT: u32 = 3;
/// Tests are judged in batches, by the median, so that a stall does not pass for a slow suite.
const BATCH: usize = 9;
/// With this many tests ahead, even the shortest pay for all of those workers.
const MANY: u32 = 500;

/// How many workers to start together, before anything is known of the tests but their count.
/// That is quicker than adding them later, when each new context stalls the tests that run.
pub(super) fn first_workers(header: &Header) -> usize {
    let has_slots = |device: &DeviceInfo| device.slot_count >= MOST_FOR_SHORT as usize;
    let is_large = header.is_count_exact && header.gpu_tests >= MANY;
    if is_large && header.devices.iter().all(has_slots) { MOST_FOR_SHORT as usize } else { 1 }
}

/// What a pool has seen of its costs.
#[derive(Debug, Default)]
pub(super) struct Pace {
    start_cost: Option<Duration>,
    batch: Vec<Duration>,
    /// How long the tests of the last batch took.
    typical: Duration,
    /// How long such tests take when they do not contend for the device.
    alone: Option<Duration>,
    served: u32,
}

/// How things stand for a test whose workers are all busy.
#[derive(Debug, Clone, Copy)]
pub(super) struct Backlog {
    /// How long this test has waited.
    pub waited: Duration,
    /// How long some test or other has been waiting, without a break.
    pub lasted: Duration,
    /// How many workers there are that could run it.
    pub workers: u32,
    /// How many tests the binary has to run, if no filter leaves any out.
    pub planned: u32,
    /// Whether the test could run on devices that the pool has no worker on.
    pub has_unused_devices: bool,
}

impl Pace {
    pub fn worker_started(&mut self, cost: Duration) {
        // Contention inflates the cost, and must not stop the pool from growing out of it.
        self.start_cost = Some(self.start_cost.map_or(cost, |known| known.min(cost)));
    }

    /// Notes a test that took `duration`, in a pool of so many `workers`.
    pub fn test_ended(&mut self, duration: Duration, workers: u32) {
        self.served += 1;
        self.batch.push(duration);
        if self.batch.len() == BATCH {
            self.typical = *self.batch.select_nth_unstable(BATCH / 2).1;
            self.batch.clear();
            // Taking turns cannot explain more than this, so these are tests of another kind.
            let alone = self.alone.filter(|alone| self.typical <= *alone * workers * 3);
            self.alone = Some(alone.map_or(self.typical, |alone| alone.min(self.typical)));
        }
    }

    pub fn should_grow(&self, backlog: Backlog) -> bool {
        let Some(cost) = self.start_cost else { return false };
        let Backlog { waited, lasted, workers, planned, has_unused_devices } = backlog;
        let alone = self.alone.unwrap_or_default();
        // Tests that have slowed down with each worker are only taking turns on the device.
        let is_on_host = alone > SHORT && self.typical * 2 <= alone * (workers + 1);
        // One context's creation stalls every worker, so a wait must be longer than that.
        if waited > cost * 2 || lasted > cost && (is_on_host || has_unused_devices) {
            return true;
        }
        // The others work on while one starts, so less than its cost is gain enough. A backlog
        // that has lasted a little shows that the run is not one of a few filtered tests.
        let work_left = alone * planned.saturating_sub(self.served);
        let gain = work_left / (workers * (workers + 1));
        workers < MOST_FOR_SHORT && gain > cost * 2 / 3 && lasted > cost / 8
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{BATCH, Backlog, Pace};

    const fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    const SMALL_SUITE: Backlog = Backlog {
        waited: ms(15),
        lasted: ms(500),
        workers: 1,
        planned: 100,
        has_unused_devices: false,
    };

    /// `history` is a batch for each pair of milliseconds and workers.
    fn grows(history: &[(u64, u32)], backlog: Backlog) -> bool {
        let mut pace = Pace::default();
        pace.worker_started(ms(120));
        for &(millis, workers) in history {
            pace.test_ended(ms(300), workers);
            (1..BATCH).for_each(|_| pace.test_ended(ms(millis), workers));
        }
        pace.should_grow(Backlog { workers: history.last().map_or(1, |last| last.1), ..backlog })
    }

    #[test]
    fn a_few_short_tests_share_one_worker() {
        assert!(!grows(&[(1, 1)], SMALL_SUITE));
        assert!(!grows(&[(1, 1)], Backlog { waited: ms(150), ..SMALL_SUITE }));
        assert!(!grows(&[(1, 1)], Backlog { planned: 5_000, lasted: ms(10), ..SMALL_SUITE }));
    }

    #[test]
    fn tests_that_take_turns_on_the_device_get_a_few() {
        let large = Backlog { planned: 50_000, ..SMALL_SUITE };
        assert!(grows(&[(1, 1)], large));
        assert!(!grows(&[(1, 1), (5, 3)], large));
        assert!(!grows(&[(5, 1), (15, 3)], large));
    }

    #[test]
    fn long_waits_work_on_the_host_and_unused_devices_grow_the_pool() {
        assert!(grows(&[], Backlog { waited: ms(250), ..SMALL_SUITE }));
        assert!(grows(&[(20, 1), (22, 8)], SMALL_SUITE));
        assert!(grows(&[(1, 1), (100, 3)], SMALL_SUITE));
        assert!(grows(&[(1, 1)], Backlog { has_unused_devices: true, ..SMALL_SUITE }));
    }
}
