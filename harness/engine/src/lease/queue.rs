//! Who may have which devices. Pure: the claims and the time are given.
//!
//! Claims are granted whole and in the order in which they were made, which rules out deadlock and
//! starvation.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::sys::Process;

/// How long a claim waits for a slot before busy workers, too, must make room for it.
const PATIENCE: Duration = Duration::from_secs(1);
/// A waiting claim that has not been heard from for this long is of a suspended process. It keeps
/// its place, and others pass it until it is heard from again.
pub(crate) const SILENCE_LIMIT: Duration = Duration::from_secs(2);

/// A device's UUID in hexadecimal, which no mask renumbers.
pub(crate) type DeviceKey = String;

/// A device, and how many processes may hold a context on it at once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Slots {
    pub device: DeviceKey,
    pub count: usize,
}

/// What a process wants.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Claim {
    /// Who wants it, in words for those who wait.
    pub holder: String,
    /// The sets of devices that would do. One of them is granted, whole.
    pub choices: Vec<Vec<Slots>>,
    /// Whether no one else may have those devices meanwhile.
    pub exclusive: bool,
}

/// A claim in the queue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct QueuedClaim<P = Process> {
    pub claim: Claim,
    /// Its place in the queue.
    pub number: u64,
    pub since: SystemTime,
    /// When its maker last showed that it still waits.
    pub heard: Option<SystemTime>,
    /// The choice that it holds, once it does.
    pub granted: Option<usize>,
    /// The process that holds the contexts.
    pub user: Option<P>,
}

impl<P> QueuedClaim<P> {
    /// Whether it still counts. A lease outlasts its maker's hold on it for as long as its user
    /// lives, since a killed process can be stuck in the driver with its contexts.
    pub fn is_live(&self, is_held: bool, is_alive: impl FnOnce(&P) -> bool) -> bool {
        is_held || self.user.as_ref().is_some_and(is_alive)
    }

    fn held(&self) -> impl Iterator<Item = &Slots> {
        self.granted.iter().flat_map(|&choice| &self.claim.choices[choice])
    }

    pub fn holds(&self, device: &str) -> bool {
        self.held().any(|slots| slots.device == device)
    }
}

/// How much others want a device.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pressure {
    /// No one waits for it.
    #[default]
    None,
    /// Idle workers should leave.
    IdleWorkers,
    /// Every worker should leave as soon as its test has ended.
    AllWorkers,
}

/// How a device stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Demand {
    /// How many leases there are on it.
    pub holders: usize,
    pub pressure: Pressure,
}

/// The live claims at one moment.
pub(crate) struct Queue<'a, P = Process> {
    pub claims: &'a [QueuedClaim<P>],
    pub now: SystemTime,
}

impl<P> Queue<'_, P> {
    /// `claim`, placed behind all others.
    pub fn place(&self, claim: Claim) -> QueuedClaim<P> {
        let number = self.claims.iter().map(|other| other.number + 1).max().unwrap_or(0);
        QueuedClaim {
            claim,
            number,
            since: self.now,
            heard: Some(self.now),
            granted: None,
            user: None,
        }
    }

    fn age(&self, time: SystemTime) -> Duration {
        self.now.duration_since(time).unwrap_or_default()
    }

    fn waiting(&self) -> impl Iterator<Item = &QueuedClaim<P>> {
        let is_awake = |heard| self.age(heard) < SILENCE_LIMIT;
        self.claims.iter().filter(move |it| it.granted.is_none() && it.heard.is_none_or(is_awake))
    }

    /// How many earlier claims wait for `device`.
    pub fn ahead_of(&self, queued: &QueuedClaim<P>, device: &str) -> usize {
        let wants = |other: &&QueuedClaim<P>| {
            other.claim.choices.iter().flatten().any(|slots| slots.device == device)
        };
        self.waiting().filter(|other| other.number < queued.number).filter(wants).count()
    }

    /// The least loaded of its choices that is free, and that no earlier claim waits for.
    pub fn free_choice(&self, queued: &QueuedClaim<P>) -> Option<usize> {
        let load = |slots: &Slots| {
            let holders = Vec::from_iter(self.claims.iter().filter(|it| it.holds(&slots.device)));
            let room = if queued.claim.exclusive { 1 } else { slots.count };
            let is_free = holders.len() < room && holders.iter().all(|it| !it.claim.exclusive);
            (is_free && self.ahead_of(queued, &slots.device) == 0).then_some(holders.len())
        };
        let total = |set: &Vec<Slots>| set.iter().map(load).sum::<Option<usize>>();
        let loads = queued.claim.choices.iter().map(total).enumerate();
        loads.filter_map(|(choice, load)| Some((load?, choice))).min().map(|(_, choice)| choice)
    }

    /// How each device that is held or awaited stands.
    pub fn demand(&self) -> HashMap<DeviceKey, Demand> {
        let mut demand: HashMap<DeviceKey, Demand> = HashMap::new();
        for slots in self.claims.iter().flat_map(QueuedClaim::held) {
            demand.entry(slots.device.clone()).or_default().holders += 1;
        }
        for queued in self.waiting().filter(|queued| self.free_choice(queued).is_none()) {
            let is_urgent = queued.claim.exclusive || self.age(queued.since) > PATIENCE;
            for Slots { device, .. } in queued.claim.choices.iter().flatten() {
                let is_taken = self.claims.iter().any(|it| it.claim.exclusive && it.holds(device));
                let pressure = match is_urgent || is_taken {
                    true => Pressure::AllWorkers,
                    false => Pressure::IdleWorkers,
                };
                let known = demand.entry(device.clone()).or_default();
                known.pressure = known.pressure.max(pressure);
            }
        }
        demand
    }
}
