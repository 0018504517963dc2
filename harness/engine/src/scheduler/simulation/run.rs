//! One simulated run: a scheduler, the clients that submit to it, and its workers' threads.

use std::collections::BTreeMap;

use gpugate_rules::{FreshReason, Outcome};

use super::machine::{Flaw, MEMORY, Machine, Pid, STEP};
use crate::lease::queue::ClaimKind;
use crate::scheduler::{
    Action, Admission, Event, Fitness, Job, JobId, Needs, PoolId, Scheduler, Sharing, WorkerId,
};

enum Phase {
    Leasing(Admission),
    Starting { until: u32 },
    Idle,
    Busy { job: JobId, since: u32, until: u32 },
}

struct Worker {
    pid: Pid,
    needs: Needs,
    phase: Phase,
    served: u32,
}

/// A test that needs much memory, from its claim to that until its verdict.
struct Reservation {
    claim: Pid,
    bytes: u64,
    is_granted: bool,
}

#[derive(Default)]
pub struct Run {
    scheduler: Scheduler,
    workers: BTreeMap<WorkerId, Worker>,
    /// The jobs that have been submitted and have no verdict.
    open: BTreeMap<JobId, Needs>,
    reservations: BTreeMap<JobId, Reservation>,
    submitted: u64,
    /// How many tests it runs at once.
    pub clients: usize,
    /// How many it has yet to submit.
    pub tests_left: u32,
    pub suspended_until: u32,
}

impl Run {
    pub fn is_done(&self) -> bool {
        self.tests_left == 0 && self.open.is_empty()
    }

    pub fn only_queues(&self) -> bool {
        self.workers.values().all(|worker| matches!(worker.phase, Phase::Leasing(_)))
            && self.reservations.values().all(|reservation| !reservation.is_granted)
    }

    pub fn kill(&mut self, machine: &mut Machine) {
        self.workers.values().for_each(|worker| machine.kill(worker.pid));
        self.reservations.values().for_each(|reservation| machine.kill(reservation.claim));
        *self = Self::default();
    }

    pub fn step(&mut self, machine: &mut Machine) -> Result<(), String> {
        if machine.step < self.suspended_until {
            if machine.flaw == Some(Flaw::SuspendedClaimsBlock) {
                self.workers.values().for_each(|worker| machine.renew(worker.pid));
            }
            return Ok(());
        }
        while self.tests_left > 0 && self.open.len() < self.clients {
            self.submit(machine)?;
        }
        if !machine.is_calm()
            && machine.one_in(30)
            && let Some(&job) = self.open.keys().next_back()
        {
            self.handle(Event::Withdrawn(job), machine)?;
        }
        for id in Vec::from_iter(self.reservations.keys().copied()) {
            self.poll_reservation(id, machine)?;
        }
        for id in Vec::from_iter(self.workers.keys().copied()) {
            if let Some(event) = self.progress(id, machine)? {
                self.handle(event, machine)?;
            }
        }
        self.handle(Event::Tick(machine.queue().demand()), machine)
    }

    fn submit(&mut self, machine: &mut Machine) -> Result<(), String> {
        let all = Vec::from_iter(machine.devices.iter().map(|slots| slots.device.clone()));
        let choices = match machine.rng.u32(..8) {
            0 => vec![Vec::new()],
            1 => vec![all],
            2 => vec![vec![machine.rng.choice(all).unwrap()]],
            _ => all.into_iter().map(|device| vec![device]).collect(),
        };
        let needs = Needs {
            pool: PoolId(machine.rng.u64(..2)),
            sharing: match machine.rng.u32(..8) {
                0 => Sharing::Fresh(FreshReason::Isolated),
                1 => Sharing::ExpectedFailures,
                _ => Sharing::Warm,
            },
            exclusive: machine.one_in(6) && !choices[0].is_empty(),
            choices,
        };
        self.tests_left -= 1;
        self.place(needs, machine)
    }

    /// Submits a job on those of its devices that are not lost, once it has its memory.
    fn place(&mut self, mut needs: Needs, machine: &mut Machine) -> Result<(), String> {
        needs.choices.retain(|devices| !machine.is_lost(devices));
        if needs.choices.is_empty() {
            return Ok(());
        }
        self.submitted += 1;
        let id = JobId(self.submitted);
        self.open.insert(id, needs.clone());
        if needs.exclusive || !needs.takes_devices() || !machine.one_in(3) {
            return self.hand_over(id, machine);
        }
        let bytes = machine.rng.u64(5..=MEMORY - 10);
        let claim = machine.enqueue(&needs, ClaimKind::Reservation { bytes: bytes + 10 });
        self.reservations.insert(id, Reservation { claim, bytes, is_granted: false });
        Ok(())
    }

    fn poll_reservation(&mut self, id: JobId, machine: &mut Machine) -> Result<(), String> {
        let Some(waiting) = self.reservations.get_mut(&id).filter(|it| !it.is_granted) else {
            return Ok(());
        };
        let Some((choice, fits)) = machine.poll_reservation(waiting.claim) else { return Ok(()) };
        waiting.is_granted = true;
        let needs = self.open.get_mut(&id).unwrap();
        (needs.choices, needs.exclusive) = (vec![needs.choices[choice].clone()], !fits);
        self.hand_over(id, machine)
    }

    fn hand_over(&mut self, id: JobId, machine: &mut Machine) -> Result<(), String> {
        let needs = self.open[&id].clone();
        self.handle(Event::Submitted(Job { id, needs, planned: 600, most_workers: 4 }), machine)
    }

    fn close(&mut self, job: JobId, machine: &mut Machine) -> Result<Needs, String> {
        self.reservations.remove(&job).inspect(|reservation| machine.kill(reservation.claim));
        self.open.remove(&job).ok_or(format!("{job:?} got a second verdict"))
    }

    /// What a worker's thread has to report at this step.
    fn progress(&mut self, id: WorkerId, machine: &mut Machine) -> Result<Option<Event>, String> {
        let Some(worker) = self.workers.get_mut(&id) else { return Ok(None) };
        Ok(match worker.phase {
            Phase::Leasing(admission) => match machine.poll(worker.pid) {
                Some(choice) => {
                    worker.phase = Phase::Starting { until: machine.step + machine.rng.u32(1..3) };
                    Some(Event::Leased { worker: id, choice })
                }
                None => (admission == Admission::IfFree).then_some(Event::NoRoom(id)),
            },
            Phase::Starting { until } if until <= machine.step => {
                worker.phase = Phase::Idle;
                let is_lost = machine.is_lost(&machine.processes[&worker.pid].devices);
                Some(match machine.one_in(15) {
                    _ if is_lost => Event::StartFailed {
                        worker: id,
                        outcome: Outcome::MachineFailure("lost".into()),
                    },
                    true => {
                        Event::StartFailed { worker: id, outcome: Outcome::NotRun("no".into()) }
                    }
                    false => Event::Ready(id),
                })
            }
            Phase::Busy { since, .. }
                if worker.served > 1 && since + 1 == machine.step && machine.one_in(15) =>
            {
                Some(Event::Declined(id))
            }
            Phase::Busy { job, since, until } if until <= machine.step => {
                worker.phase = Phase::Idle;
                let process = machine.processes.get_mut(&worker.pid).unwrap();
                (process.runs_exclusive_test, process.in_use) = (false, 0);
                self.close(job, machine)?;
                let fitness = if machine.one_in(8) { Fitness::Unfit } else { Fitness::Fit };
                Some(Event::Finished { worker: id, took: STEP * (until - since), fitness })
            }
            _ => None,
        })
    }

    fn handle(&mut self, event: Event, machine: &mut Machine) -> Result<(), String> {
        let declined = if let Event::Declined(worker) = event { Some(worker) } else { None };
        let mut moved = Vec::new();
        for action in self.scheduler.handle(event, machine.now()) {
            match action {
                Action::Start { worker, like, admission } => {
                    let (needs, phase) = (self.open[&like].clone(), Phase::Leasing(admission));
                    let pid = machine.claim(&needs);
                    self.workers.insert(worker, Worker { pid, needs, phase, served: 0 });
                }
                Action::Run { worker, job } => self.begin(worker, job, machine)?,
                Action::Retire(id) => {
                    let worker = self.workers.remove(&id).ok_or("a worker was retired twice")?;
                    if matches!(worker.phase, Phase::Busy { .. }) && declined != Some(id) {
                        return Err("a worker was retired in the middle of a test".to_owned());
                    }
                    machine.kill(worker.pid);
                }
                Action::Reject { job, outcome } => {
                    let needs = self.close(job, machine)?;
                    moved.extend(matches!(outcome, Outcome::MachineFailure(_)).then_some(needs));
                }
            }
        }
        moved.into_iter().try_for_each(|needs| self.place(needs, machine))?;
        machine.check()
    }

    fn begin(&mut self, id: WorkerId, job: JobId, machine: &mut Machine) -> Result<(), String> {
        let (worker, needs) = (self.workers.get_mut(&id).unwrap(), &self.open[&job]);
        let takes = if machine.one_in(25) { 30 } else { machine.rng.u32(1..3) };
        let process = machine.processes.get_mut(&worker.pid).unwrap();
        let suits = matches!(worker.phase, Phase::Idle)
            && (needs.pool, needs.sharing) == (worker.needs.pool, worker.needs.sharing)
            && needs.choices.contains(&process.devices)
            && (!needs.sharing.is_fresh() || worker.served == 0);
        process.runs_exclusive_test = needs.exclusive;
        process.in_use = self.reservations.get(&job).map_or(0, |reservation| reservation.bytes);
        worker.served += 1;
        worker.phase = Phase::Busy { job, since: machine.step, until: machine.step + takes };
        suits.then_some(()).ok_or(format!("{job:?} got a worker that does not suit it"))
    }
}
