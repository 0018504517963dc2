//! Decides when waiting costs more than another worker.

use std::time::{Duration, Instant};

/// Tests shorter than this are mostly driver calls, and a GPU runs one context at a time.
const SHORT: Duration = Duration::from_millis(3);
/// For those, further workers only hide the hand-over between tests, and this many hide it all.
const MOST_FOR_SHORT: u32 = 3;
/// Tests are judged in batches, by the median, so that a stall does not pass for a slow suite.
const BATCH: usize = 9;
/// With this many tests ahead, even the shortest pay for all of those workers.
const MANY: u32 = 500;
/// The driver creates one context at a time. A few workers that start together keep it busy,
/// since each also has to load its libraries.
const MOST_STARTING: u32 = 3;
/// How long a pool stays as it is after an extra worker could not be had.
const PAUSE: Duration = Duration::from_millis(250);

/// What has been seen of the costs of one pool's tests and workers.
#[derive(Debug, Default)]
pub(super) struct Pace {
    start_cost: Option<Duration>,
    batch: Vec<Duration>,
    /// How long the tests of the last batch took.
    typical: Duration,
    /// How long such tests take when they do not contend for the device.
    alone: Option<Duration>,
    served: u32,
    /// Since when there has always been a job waiting behind a ready worker.
    backlog_since: Option<Instant>,
    paused_until: Option<Instant>,
}

/// How things stand for jobs that wait for the same workers.
#[derive(Debug, Clone, Copy)]
pub(super) struct Backlog {
    /// When the first of them came.
    pub since: Instant,
    pub jobs: u32,
    /// How many workers that suit them are at work.
    pub ready: u32,
    /// For how long each of those has been at its present test, at least.
    pub stalled: Duration,
    /// How many more are on their way.
    pub starting: u32,
    /// How many such jobs the binary has, unless a filter leaves some out.
    pub planned: u32,
    /// Whether they could run on devices that the pool has no worker on.
    pub has_unused_devices: bool,
}

impl Pace {
    pub fn worker_started(&mut self, cost: Duration) {
        // Contention inflates the cost, and must not stop the pool from growing out of it.
        self.start_cost = Some(self.start_cost.map_or(cost, |known| known.min(cost)));
    }

    /// Notes a test that took `duration`, beside so many `workers`.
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

    pub fn pause_growth(&mut self, now: Instant) {
        self.paused_until = Some(now + PAUSE);
    }

    pub fn backlog_cleared(&mut self) {
        self.backlog_since = None;
    }

    /// How many more workers to start now.
    pub fn extra_workers(&mut self, backlog: Backlog, now: Instant) -> u32 {
        let Backlog { jobs, ready, starting, planned, .. } = backlog;
        let worth_starting = match self.start_cost {
            _ if self.paused_until.is_some_and(|until| now < until) => 0,
            // Each context that is added later stalls the tests that run.
            None if planned >= MANY => MOST_FOR_SHORT,
            Some(cost) if ready > 0 => self.worth_starting(backlog, cost, now),
            _ => 0,
        };
        worth_starting.min(jobs).saturating_sub(starting)
    }

    /// How many workers should be starting at once, if each takes `cost`.
    fn worth_starting(&mut self, backlog: Backlog, cost: Duration, now: Instant) -> u32 {
        let Backlog { since, ready, stalled, planned, has_unused_devices, .. } = backlog;
        let backlog_since = *self.backlog_since.get_or_insert(now);
        let (waited, lasted) = (now - since.max(backlog_since), now - backlog_since);
        let alone = self.alone.unwrap_or_default();
        // Tests that have slowed down with each worker are only taking turns on the device.
        let is_on_host = alone > SHORT && self.typical * 2 <= alone * (ready + 1);
        let left = planned.saturating_sub(self.served);
        // No test need end to show that the first ones are long, as when they compile kernels.
        let first = if self.alone.is_none() && backlog.starting == 0 {
            stalled / 2
        } else {
            Duration::ZERO
        };
        let typical = self.typical.max(first);
        let has_many_long_tests = typical > cost / 6 && typical * left > cost * ready * 10;
        // One context's creation stalls every worker, so a wait must be longer than that.
        if has_many_long_tests
            || waited > cost * 2
            || lasted > cost && (is_on_host || has_unused_devices)
        {
            return ready.min(MOST_STARTING);
        }
        // The others work on while one starts, so less than its cost is gain enough. A backlog
        // that has lasted a little shows that the run is not one of a few filtered tests.
        let work_left = alone * left;
        let gain = work_left / (ready * (ready + 1));
        (ready < MOST_FOR_SHORT && gain > cost * 2 / 3 && lasted > cost / 8).into()
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::{BATCH, Backlog, Pace};

    const fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    /// A backlog of eight jobs.
    #[derive(Clone, Copy)]
    struct Case {
        waited: Duration,
        lasted: Duration,
        stalled: Duration,
        planned: u32,
        has_unused_devices: bool,
    }

    const SMALL_SUITE: Case = Case {
        waited: ms(15),
        lasted: ms(500),
        stalled: ms(1),
        planned: 100,
        has_unused_devices: false,
    };

    /// `history` is a batch of tests for each pair of milliseconds and workers.
    fn grows(history: &[(u64, u32)], case: Case) -> bool {
        let began = Instant::now();
        let mut pace = Pace { backlog_since: Some(began), ..Pace::default() };
        pace.worker_started(ms(120));
        for &(millis, workers) in history {
            pace.test_ended(ms(300), workers);
            (1..BATCH).for_each(|_| pace.test_ended(ms(millis), workers));
        }
        let Case { waited, lasted, stalled, planned, has_unused_devices } = case;
        let (since, ready) = (began + lasted - waited, history.last().map_or(1, |last| last.1));
        let backlog =
            Backlog { since, jobs: 8, ready, stalled, starting: 0, planned, has_unused_devices };
        pace.extra_workers(backlog, began + lasted) > 0
    }

    #[test]
    fn a_few_short_tests_share_one_worker() {
        assert!(!grows(&[(1, 1)], SMALL_SUITE));
        assert!(!grows(&[(1, 1)], Case { waited: ms(150), ..SMALL_SUITE }));
        let just_begun = Case { planned: 5_000, waited: ms(5), lasted: ms(10), ..SMALL_SUITE };
        assert!(!grows(&[(1, 1)], just_begun));
    }

    #[test]
    fn tests_that_take_turns_on_the_device_get_a_few() {
        let large = Case { planned: 50_000, ..SMALL_SUITE };
        assert!(grows(&[(1, 1)], large));
        assert!(!grows(&[(1, 1), (5, 3)], large));
        assert!(!grows(&[(5, 1), (15, 3)], large));
    }

    #[test]
    fn long_waits_work_on_the_host_and_unused_devices_grow_the_pool() {
        assert!(grows(&[], Case { waited: ms(250), ..SMALL_SUITE }));
        assert!(grows(&[(20, 1), (22, 8)], SMALL_SUITE));
        assert!(grows(&[(1, 1), (100, 3)], SMALL_SUITE));
        assert!(grows(&[(1, 1)], Case { has_unused_devices: true, ..SMALL_SUITE }));
    }

    #[test]
    fn a_long_first_test_grows_the_pool_if_many_are_to_follow() {
        let begun = Case { waited: ms(60), lasted: ms(60), stalled: ms(60), ..SMALL_SUITE };
        assert!(grows(&[], begun));
        assert!(!grows(&[], Case { planned: 10, ..begun }));
        assert!(!grows(&[(1, 1)], begun));
    }

    #[test]
    fn only_a_large_suite_with_several_tests_waiting_starts_several_workers_together() {
        let extra = |planned, jobs| {
            let since = Instant::now();
            let backlog = Backlog {
                since,
                jobs,
                ready: 0,
                stalled: ms(0),
                starting: 1,
                planned,
                has_unused_devices: false,
            };
            Pace::default().extra_workers(backlog, since)
        };
        assert_eq!([extra(1_000, 8), extra(1_000, 1), extra(100, 8)], [2, 0, 0]);
    }
}
