//! Decides when waiting costs more than another worker.

use std::time::Duration;

/// Tests shorter than this are mostly driver calls, and a GPU runs one context at a time, so a
/// second worker would only take turns with the first.
const SHORT: Duration = Duration::from_millis(3);
/// One stall, as when another process creates a context, must not pass for a slow suite.
const LONGEST_SAMPLE: Duration = Duration::from_millis(12);

/// What a pool has seen of its costs.
#[derive(Debug, Default)]
pub(super) struct Pace {
    start_cost: Option<Duration>,
    /// A moving average of how long tests take.
    typical: Duration,
}

/// How things stand for a test whose workers are all busy.
#[derive(Debug, Clone, Copy)]
pub(super) struct Backlog {
    /// How long this test has waited.
    pub waited: Duration,
    /// How long some test or other has been waiting, without a break.
    pub lasted: Duration,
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
    }

    pub fn should_grow(&self, backlog: Backlog) -> bool {
        let Some(cost) = self.start_cost else { return false };
        let would_help = self.typical > SHORT || backlog.has_unused_devices;
        backlog.waited > cost || would_help && backlog.lasted > cost
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{Backlog, Pace};

    const fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    fn grows(tests: &[u64], waited: u64, has_unused_devices: bool) -> bool {
        let mut pace = Pace::default();
        pace.worker_started(ms(120));
        tests.iter().for_each(|&test| pace.test_ended(ms(test)));
        pace.should_grow(Backlog { waited: ms(waited), lasted: ms(500), has_unused_devices })
    }

    #[test]
    fn short_tests_share_one_worker_even_after_a_stall() {
        assert!(!grows(&[1; 50], 15, false));
        assert!(!grows(&[1, 1, 1, 1, 300], 15, false));
    }

    #[test]
    fn long_waits_slow_suites_and_unused_devices_grow_the_pool() {
        assert!(grows(&[], 130, false));
        assert!(grows(&[20; 5], 60, false));
        assert!(grows(&[1; 50], 15, true));
    }
}
