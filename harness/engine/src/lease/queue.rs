//! Who may have which devices. Pure: the claims and the time are given.
//!
//! Claims are granted whole and in the order in which they were made, which rules out deadlock and
//! starvation. A reservation of memory may pass an earlier one, but only if it cannot delay it.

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
    /// How much of its memory other programs leave.
    pub memory: u64,
}

/// What a process wants.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Claim {
    /// Who wants it, in words for those who wait.
    pub holder: String,
    /// The sets of devices that would do. One of them is granted, whole.
    pub choices: Vec<Vec<Slots>>,
    pub kind: ClaimKind,
}

/// What is wanted of the devices.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ClaimKind {
    /// A context beside others, for a process that `keeps` this much memory between tests.
    Shared { keeps: u64 },
    /// A context, and no other on the same device.
    Exclusive,
    /// This much memory for one test, which is taken before the test asks for a process.
    Reservation { bytes: u64 },
}

impl Claim {
    fn is_exclusive(&self) -> bool {
        self.kind == ClaimKind::Exclusive
    }

    pub fn is_reservation(&self) -> bool {
        matches!(self.kind, ClaimKind::Reservation { .. })
    }

    /// The memory that it counts for.
    fn bytes(&self) -> u64 {
        match self.kind {
            ClaimKind::Shared { keeps } => keeps,
            ClaimKind::Exclusive => 0,
            ClaimKind::Reservation { bytes } => bytes,
        }
    }
}

/// A claim in the queue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct QueuedClaim<P = Process> {
    pub claim: Claim,
    /// The name of its files.
    #[serde(skip)]
    pub id: u64,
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

    pub fn held(&self) -> impl Iterator<Item = &Slots> {
        self.granted.iter().flat_map(|&choice| &self.claim.choices[choice])
    }

    /// Whether it has a context or memory on `device`.
    pub fn holds(&self, device: &str) -> bool {
        self.held().any(|slots| slots.device == device)
    }

    pub fn has_context_on(&self, device: &str) -> bool {
        self.holds(device) && !self.claim.is_reservation()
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
            id: 0,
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

    /// The earlier claims of its own sort that wait for `device`.
    pub fn ahead_of(&self, queued: &QueuedClaim<P>, device: &str) -> Vec<&QueuedClaim<P>> {
        let competes = |other: &&QueuedClaim<P>| {
            other.number < queued.number
                && other.claim.is_reservation() == queued.claim.is_reservation()
                && other.claim.choices.iter().flatten().any(|slots| slots.device == device)
        };
        self.waiting().filter(competes).collect()
    }

    /// The memory of the `counted` claims that hold `device`.
    fn promised(&self, device: &str, counted: impl Fn(&QueuedClaim<P>) -> bool) -> u64 {
        let holders = self.claims.iter().filter(|it| it.holds(device) && counted(it));
        holders.map(|it| it.claim.bytes()).sum()
    }

    /// Whether the claim's memory fits on this device beside all that is promised there.
    pub fn fits(&self, claim: &Claim, slots: &Slots) -> bool {
        self.promised(&slots.device, |_| true) + claim.bytes() <= slots.memory
    }

    /// How many contexts the device has, if there is room for this one.
    fn load_for_context(&self, queued: &QueuedClaim<P>, slots: &Slots) -> Option<u64> {
        let holders = self.claims.iter().filter(|it| it.has_context_on(&slots.device));
        let holders = Vec::from_iter(holders);
        let can_join = !queued.claim.is_exclusive()
            && holders.len() < slots.count
            && holders.iter().all(|it| !it.claim.is_exclusive())
            && self.fits(&queued.claim, slots);
        let is_next = self.ahead_of(queued, &slots.device).is_empty();
        (is_next && (holders.is_empty() || can_join)).then_some(holders.len() as u64)
    }

    /// How much memory is reserved on the device, if this reservation may be made. The only one on
    /// a device is made even if it does not fit, and its test then takes the device for itself.
    fn load_for_reservation(&self, queued: &QueuedClaim<P>, slots: &Slots) -> Option<u64> {
        let reserved = self.promised(&slots.device, |it| it.claim.is_reservation());
        let fits = self.fits(&queued.claim, slots);
        let may = match self.ahead_of(queued, &slots.device).iter().min_by_key(|it| it.number) {
            None => fits || reserved == 0,
            Some(first) => {
                // The first must fit beside those that pass it, once those before it have ended.
                let stays =
                    |it: &QueuedClaim<P>| !it.claim.is_reservation() || it.number > first.number;
                let both = first.claim.bytes() + queued.claim.bytes();
                fits && self.promised(&slots.device, stays) + both <= slots.memory
            }
        };
        may.then_some(reserved)
    }

    /// The least loaded of its choices that it may have now.
    pub fn free_choice(&self, queued: &QueuedClaim<P>) -> Option<usize> {
        let load = |slots: &Slots| match queued.claim.is_reservation() {
            true => self.load_for_reservation(queued, slots),
            false => self.load_for_context(queued, slots),
        };
        let total = |set: &Vec<Slots>| set.iter().map(load).sum::<Option<u64>>();
        let loads = queued.claim.choices.iter().map(total).enumerate();
        loads.filter_map(|(choice, load)| Some((load?, choice))).min().map(|(_, choice)| choice)
    }

    /// How each device that is held or awaited stands.
    pub fn demand(&self) -> HashMap<DeviceKey, Demand> {
        let mut demand: HashMap<DeviceKey, Demand> = HashMap::new();
        let wants_context = |queued: &&QueuedClaim<P>| !queued.claim.is_reservation();
        for slots in self.claims.iter().filter(wants_context).flat_map(QueuedClaim::held) {
            demand.entry(slots.device.clone()).or_default().holders += 1;
        }
        let waiting = self.waiting().filter(wants_context);
        for queued in waiting.filter(|queued| self.free_choice(queued).is_none()) {
            let is_urgent = queued.claim.is_exclusive() || self.age(queued.since) > PATIENCE;
            for Slots { device, .. } in queued.claim.choices.iter().flatten() {
                let is_taken =
                    self.claims.iter().any(|it| it.claim.is_exclusive() && it.holds(device));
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
