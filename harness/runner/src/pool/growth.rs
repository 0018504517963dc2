//! Decides when waiting costs more than another worker.

use std::time::Duration;

/// Tests shorter than this are mostly driver calls, and a GPU runs one context at a time.
const SHORT: Duration = Duration::from_millis(3);
/// For those, further workers only hide the hand-over between tests, and this many hide it all.
const MOST_FOR_SHORT: u32 = 3;
/// One stall, as when another process creates a context, must not pass for a slow suite.
const LONGEST_SAMPLE: Duration = Duration::from_millis(12);

/// What a pool has seen of its costs.
#[derive(Debug, Default)]
pub(super) struct Pace {
    start_cost: Option<Duration>,
    /// A moving average of how long tests take.
    typical: Duration,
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

    pub fn test_ended(&mut self, duration: Duration) {
        self.typical = (self.typical * 7 + duration.min(LONGEST_SAMPLE)) / 8;
        self.served += 1;
    }

    pub fn should_grow(&self, backlog: Backlog) -> bool {
        let Some(cost) = self.start_cost else { return false };
        let Backlog { waited, lasted, workers, planned, has_unused_devices } = backlog;
        if waited > cost || lasted > cost && (self.typical > SHORT || has_unused_devices) {
            return true;
        }
        // The others work on while one starts, so less than its cost is gain enough. A backlog that
        // has lasted a little shows that the run is not one of a few filtered tests.
        let work_left = self.typical * planned.saturating_sub(self.served);
        let gain = work_left / (workers * (workers + 1));
        workers < MOST_FOR_SHORT && gain > cost * 2 / 3 && lasted > cost / 8
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{Backlog, Pace};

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

    fn grows(tests: &[u64], backlog: Backlog) -> bool {
        let mut pace = Pace::default();
        pace.worker_started(ms(120));
        tests.iter().for_each(|&test| pace.test_ended(ms(test)));
        pace.should_grow(backlog)
    }

    #[test]
    fn a_few_short_tests_share_one_worker() {
        assert!(!grows(&[1; 50], SMALL_SUITE));
        assert!(!grows(&[1; 10], Backlog { planned: 5_000, lasted: ms(10), ..SMALL_SUITE }));
    }

    #[test]
    fn many_short_tests_get_a_few_even_after_a_stall() {
        let large = Backlog { planned: 50_000, ..SMALL_SUITE };
        assert!(grows(&[1; 50], large));
        assert!(!grows(&[1, 1, 1, 1, 300], Backlog { workers: 3, ..large }));
    }

    #[test]
    fn long_waits_slow_suites_and_unused_devices_grow_the_pool() {
        assert!(grows(&[], Backlog { waited: ms(130), ..SMALL_SUITE }));
        assert!(grows(&[20; 5], Backlog { workers: 8, ..SMALL_SUITE }));
        assert!(grows(&[1; 50], Backlog { has_unused_devices: true, ..SMALL_SUITE }));
    }
}
