//! Learns what a suite's runtime sets up in every process, so that workers can keep it. Pure.
//!
//! A thread, a pool setting or a cache is the suite's own once two different tests have each left it
//! as the first test of a worker. What only one test leaves, or what keeps growing, is not.

use gpugate_capabilities::driver::PoolSettings;
use gpugate_rules::Leftover;

use crate::protocol::{Acquired, MemoryUse};

/// What one binary's workers have been seen to acquire.
#[derive(Debug, Default)]
pub(super) struct Habits(Vec<(Habit, Evidence)>);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Habit {
    /// Threads of this name, with its digits left out, since a pool numbers its threads.
    Threads(Option<String>),
    PoolSettings(Vec<PoolSettings>),
    Cache,
}

/// How much of a habit a worker has: a number of threads or of bytes.
#[derive(Debug, Clone)]
pub(super) struct Amount {
    habit: Habit,
    size: u64,
    /// By how much it may exceed what has been learnt.
    slack: u64,
    /// Whether the device has room to spare with it there.
    leaves_room: bool,
    leftover: Leftover,
}

#[derive(Debug, Default)]
struct Evidence {
    /// How much of it is known to be the suite's own.
    learnt: u64,
    /// A first test that left more than that, and how much.
    sighting: Option<(String, u64)>,
    /// How many tests that began with it in place have added too much to it, and how many have not.
    grew: u32,
    held: u32,
}

/// What a worker has acquired, after one more test.
pub(super) struct Acquisitions<'a> {
    pub test: &'a str,
    pub acquired: &'a [Acquired],
    /// What the worker had before that test, or None if the test was its first.
    pub before: Option<&'a [Amount]>,
    /// The size of its device.
    pub device_memory: u64,
    /// How many other contexts are on that device.
    pub neighbours: u64,
}

impl Habits {
    /// What the worker keeps from now on, or else why it must be replaced.
    pub fn review(&mut self, seen: &Acquisitions<'_>) -> Result<Vec<Amount>, Leftover> {
        let amounts = self.amounts(seen);
        // Every amount is looked at, so that several habits are learnt together.
        let refused = Vec::from_iter(amounts.iter().filter(|amount| !self.allows(amount, seen)));
        match refused.first() {
            Some(amount) => Err(amount.leftover.clone()),
            None => Ok(amounts),
        }
    }

    /// How many workers a device has room for, so that their caches take half of it at most.
    pub fn most_workers(&self, device_memory: u64) -> u32 {
        match self.cache() {
            0 => u32::MAX,
            cache => (device_memory / 2 / (cache + MemoryUse::CONTEXT)).max(1) as u32,
        }
    }

    fn cache(&self) -> u64 {
        let cache = self.0.iter().find(|(habit, _)| *habit == Habit::Cache);
        cache.map_or(0, |(_, evidence)| evidence.learnt)
    }

    fn amounts(&self, seen: &Acquisitions<'_>) -> Vec<Amount> {
        let mut amounts: Vec<Amount> = Vec::new();
        for acquired in seen.acquired {
            let one =
                |habit, leftover| Amount { habit, size: 1, slack: 0, leaves_room: true, leftover };
            let amount = match acquired {
                Acquired::Thread(name) => {
                    let kind =
                        name.as_ref().map(|name| name.replace(|c: char| c.is_ascii_digit(), ""));
                    one(Habit::Threads(kind), Leftover::Thread(name.clone()))
                }
                Acquired::PoolSettings(settings) => {
                    let leftover = Leftover::Setting("a memory pool setting".to_owned());
                    one(Habit::PoolSettings(settings.clone()), leftover)
                }
                Acquired::Memory(memory) => {
                    let slack = MemoryUse::allowance(seen.device_memory);
                    let others = seen.neighbours * (MemoryUse::CONTEXT + self.cache());
                    let size =
                        memory.taken.saturating_sub(if memory.is_device_wide { others } else { 0 });
                    // The next test may need as much again, before that is seen to grow.
                    let leaves_room = memory.free >= size + seen.device_memory / 8;
                    Amount {
                        habit: Habit::Cache,
                        size,
                        slack,
                        leaves_room,
                        leftover: Leftover::Memory,
                    }
                }
            };
            match amounts.iter_mut().find(|known| known.habit == amount.habit) {
                Some(known) => known.size += amount.size,
                None => amounts.push(amount),
            }
        }
        amounts
    }

    fn allows(&mut self, amount: &Amount, seen: &Acquisitions<'_>) -> bool {
        if amount.size <= amount.slack {
            return true;
        }
        let at = self.0.iter().position(|(habit, _)| *habit == amount.habit).unwrap_or_else(|| {
            self.0.push((amount.habit.clone(), Evidence::default()));
            self.0.len() - 1
        });
        let evidence = &mut self.0[at].1;
        let fits = |evidence: &Evidence| amount.size <= evidence.learnt + amount.slack;
        let was_there = |it: &Amount| it.habit == amount.habit && it.size > it.slack;
        match seen.before {
            Some(before) if !before.iter().any(was_there) => {}
            Some(_) if fits(evidence) => evidence.held += 1,
            Some(_) => evidence.grew += 1,
            None if fits(evidence) => {}
            None => match evidence.sighting.take() {
                Some((test, size)) if test != seen.test => evidence.learnt = size.min(amount.size),
                _ => evidence.sighting = Some((seen.test.to_owned(), amount.size)),
            },
        }
        let keeps_growing = evidence.grew >= 2 && evidence.grew > evidence.held;
        fits(evidence) && amount.leaves_room && !keeps_growing
    }
}

#[cfg(test)]
mod tests {
    use super::{Acquired, Acquisitions, Habits, MemoryUse};

    const GIB: u64 = 1 << 30;

    /// Runs ten tests in turn, and gives those after which the worker was replaced. `leaves` says
    /// what a worker has after the test of this number, given how many it has run.
    fn replaced(leaves: impl Fn(u64, u64) -> Vec<Acquired>) -> Vec<u64> {
        let (mut habits, mut before, mut served) = (Habits::default(), None::<Vec<_>>, 0);
        let mut is_replaced = |test: &u64| {
            served += 1;
            let seen = Acquisitions {
                test: &test.to_string(),
                acquired: &leaves(*test, served),
                before: before.as_deref(),
                device_memory: 80 * GIB,
                neighbours: 0,
            };
            before = habits.review(&seen).ok();
            served *= u64::from(before.is_some());
            before.is_none()
        };
        (0..10).filter(&mut is_replaced).collect()
    }

    fn threads(count: u64) -> Vec<Acquired> {
        (0..count).map(|number| Acquired::Thread(Some(format!("pool-{number}")))).collect()
    }

    fn memory(taken: u64) -> Vec<Acquired> {
        vec![Acquired::Memory(MemoryUse { taken, is_device_wide: false, free: 80 * GIB - taken })]
    }

    #[test]
    fn a_runtimes_set_up_costs_one_replacement() {
        assert_eq!(replaced(|_, _| threads(4)), [0]);
        assert_eq!(replaced(|_, _| [threads(1), memory(2 * GIB)].concat()), [0]);
        assert_eq!(replaced(|test, _| threads((test >= 3).into())), [3, 4]);
    }

    #[test]
    fn what_only_one_test_leaves_is_never_kept() {
        assert_eq!(replaced(|test, _| threads((test == 0 || test == 5).into())), [0, 5]);
        assert_eq!(replaced(|test, _| threads(1 + u64::from(test == 6))), [0, 6]);
    }

    #[test]
    fn what_keeps_growing_stops_being_kept() {
        assert_eq!(replaced(|_, served| threads(served)), [0, 2, 4, 5, 6, 7, 8, 9]);
        assert_eq!(replaced(|_, served| memory(served * 2 * GIB)), [0, 2, 4, 5, 6, 7, 8, 9]);
    }

    #[test]
    fn a_cache_that_leaves_no_room_for_another_is_never_kept() {
        assert_eq!(replaced(|_, _| memory(40 * GIB)).len(), 10);
    }
}
