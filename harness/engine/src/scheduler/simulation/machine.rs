//! What the simulated runs share: the clock, the devices, the processes and the claims.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use crate::lease::queue::{Claim, ClaimKind, DeviceKey, Queue, QueuedClaim, Slots};
use crate::scheduler::Needs;

pub const STEP: Duration = Duration::from_millis(100);
/// Each device's memory, and what each worker keeps of it.
pub const MEMORY: u64 = 100;
const KEPT: u64 = 10;

/// A fault that the simulation must be able to find.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    /// A suspended run's waiting claims count as if it were awake.
    SuspendedClaimsBlock,
    /// A lease ends ten seconds after its worker was told to go, whether or not that has gone.
    LeaseEndsAfterTenSeconds,
    /// A test whose memory does not fit beside idle workers runs beside them all the same.
    IdleWorkersMakeNoRoom,
}

/// Names a worker's claim, and then its process.
pub type Pid = u64;

pub struct Process {
    pub devices: Vec<DeviceKey>,
    pub runs_exclusive_test: bool,
    /// The memory that its test holds.
    pub in_use: u64,
    /// The steps at which it was told to go, and at which it has gone.
    pub dying: Option<(u32, u32)>,
}

pub struct Machine {
    pub rng: fastrand::Rng,
    pub flaw: Option<Flaw>,
    pub step: u32,
    pub devices: Vec<Slots>,
    /// A device on which no worker starts from this step on.
    pub loss: Option<(DeviceKey, u32)>,
    pub processes: BTreeMap<Pid, Process>,
    claims: Vec<QueuedClaim<Pid>>,
    /// For each claim, its name and whether its maker still holds it.
    makers: Vec<(Pid, bool)>,
    next_pid: Pid,
    began: Instant,
}

impl Machine {
    pub fn new(seed: u64, flaw: Option<Flaw>) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let count = rng.usize(1..=3);
        let device = |name: usize| Slots {
            device: name.to_string(),
            count: rng.usize(1..=4),
            memory: MEMORY,
        };
        let devices = (0..count).map(device).collect();
        let loss = (rng.u32(..4) == 0).then(|| (rng.usize(..count).to_string(), rng.u32(..40)));
        let (processes, claims, makers) = Default::default();
        let began = Instant::now();
        Self { rng, flaw, step: 0, devices, loss, processes, claims, makers, next_pid: 0, began }
    }

    pub fn now(&self) -> Instant {
        self.began + STEP * self.step
    }

    /// After a while no run is killed and no job withdrawn, since either would end a starvation.
    pub fn is_calm(&self) -> bool {
        self.step > 50
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn queue(&self) -> Queue<'_, Pid> {
        Queue { claims: &self.claims, now: SystemTime::UNIX_EPOCH + STEP * self.step }
    }

    pub fn is_lost(&self, devices: &[DeviceKey]) -> bool {
        self.loss.as_ref().is_some_and(|(lost, step)| self.step >= *step && devices.contains(lost))
    }

    /// Queues a claim for a worker.
    pub fn claim(&mut self, needs: &Needs) -> Pid {
        let shared = ClaimKind::Shared { keeps: KEPT };
        self.enqueue(needs, if needs.exclusive { ClaimKind::Exclusive } else { shared })
    }

    pub fn enqueue(&mut self, needs: &Needs, kind: ClaimKind) -> Pid {
        let slots = |key: &DeviceKey| self.devices[key.parse::<usize>().unwrap()].clone();
        let choices = needs.choices.iter().map(|set| set.iter().map(slots).collect()).collect();
        let claim = Claim { holder: String::new(), choices, kind };
        self.claims.push(self.queue().place(claim));
        self.next_pid += 1;
        self.makers.push((self.next_pid, true));
        self.next_pid
    }

    fn position(&self, pid: Pid) -> usize {
        self.makers.iter().position(|maker| maker.0 == pid).unwrap()
    }

    /// Shows that a claim's maker still waits.
    pub fn renew(&mut self, pid: Pid) {
        let (at, now) = (self.position(pid), self.queue().now);
        self.claims[at].heard = Some(now);
    }

    /// Grants a reservation if its turn has come, and says whether it fits beside the workers.
    pub fn poll_reservation(&mut self, pid: Pid) -> Option<(usize, bool)> {
        self.renew(pid);
        let at = self.position(pid);
        let (queue, queued) = (self.queue(), &self.claims[at]);
        let choice = queue.free_choice(queued)?;
        let fits =
            queued.claim.choices[choice].iter().all(|slots| queue.fits(&queued.claim, slots));
        self.claims[at].granted = Some(choice);
        Some((choice, fits || self.flaw == Some(Flaw::IdleWorkersMakeNoRoom)))
    }

    /// Grants a claim if its turn has come, and starts its process.
    pub fn poll(&mut self, pid: Pid) -> Option<usize> {
        self.renew(pid);
        let at = self.position(pid);
        let choice = self.queue().free_choice(&self.claims[at])?;
        (self.claims[at].granted, self.claims[at].user) = (Some(choice), Some(pid));
        let devices = self.claims[at].claim.choices[choice].iter().map(|it| it.device.clone());
        let process = Process {
            devices: devices.collect(),
            runs_exclusive_test: false,
            in_use: 0,
            dying: None,
        };
        self.processes.insert(pid, process);
        Some(choice)
    }

    /// Drops a claim and kills its process, which now and then sticks in the driver.
    pub fn kill(&mut self, pid: Pid) {
        let at = self.position(pid);
        self.makers[at].1 = false;
        let takes = if self.one_in(40) { 130 } else { self.rng.u32(0..3) };
        if let Some(process) = self.processes.get_mut(&pid) {
            process.dying = Some((self.step, self.step + takes));
            (process.runs_exclusive_test, process.in_use) = (false, 0);
        }
    }

    /// Moves the clock on, and clears away what has ended.
    pub fn advance(&mut self) {
        self.step += 1;
        self.processes.retain(|_, process| process.dying.is_none_or(|(_, gone)| self.step < gone));
        let gives_up = self.flaw == Some(Flaw::LeaseEndsAfterTenSeconds);
        let is_alive = |pid: &Pid| {
            let is_given_up = |(told, _)| gives_up && self.step > told + 100;
            self.processes.get(pid).is_some_and(|process| !process.dying.is_some_and(is_given_up))
        };
        for at in (0..self.claims.len()).rev() {
            if !self.claims[at].is_live(self.makers[at].1, is_alive) {
                self.claims.remove(at);
                self.makers.remove(at);
            }
        }
    }

    /// Whether exclusive means alone, and no device has too many contexts or too little memory.
    pub fn check(&self) -> Result<(), String> {
        for Slots { device, count, memory } in &self.devices {
            let here =
                Vec::from_iter(self.processes.values().filter(|it| it.devices.contains(device)));
            if here.len() > 1 && here.iter().any(|process| process.runs_exclusive_test) {
                return Err(format!("an exclusive test has company on device {device}"));
            }
            if here.len() > *count {
                return Err(format!("device {device} has more contexts than slots"));
            }
            if here.iter().map(|process| KEPT + process.in_use).sum::<u64>() > *memory {
                return Err(format!("device {device} has run out of memory"));
            }
        }
        Ok(())
    }
}
