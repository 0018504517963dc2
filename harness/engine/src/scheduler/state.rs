//! The waiting jobs and the workers.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use gpugate_rules::Outcome;

use super::events::{
    Action, Admission, Event, Fitness, Job, JobId, Needs, PoolId, Sharing, WorkerId,
};
use super::growth::{Backlog, Pace};
use crate::lease::queue::{Demand, DeviceKey, Pressure};

/// How long a worker stays without a job while the run goes on with other workers.
const IDLE_LIMIT: Duration = Duration::from_secs(1);
/// How long it stays while no job comes at all, as when the runner has stalled.
const STALL_LIMIT: Duration = Duration::from_secs(30);
/// How long a new worker may go on taking jobs while others wait for its devices. Without this, a few
/// exclusive tests would have workers take turns for one test each, and each turn costs a context.
const TURN: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(crate) struct Scheduler {
    /// In the order in which they came.
    queue: Vec<Waiting>,
    workers: Vec<Worker>,
    paces: HashMap<(PoolId, Sharing), Pace>,
    workers_started: u64,
    last_submitted: Option<Instant>,
    actions: Vec<Action>,
}

#[derive(Debug)]
struct Waiting {
    job: Job,
    since: Instant,
}

/// A worker, from the decision to start it until it is retired.
#[derive(Debug)]
struct Worker {
    id: WorkerId,
    /// The jobs that it suits. Until it has its lease, these are all the choices that it may get.
    offer: Needs,
    /// The only job that it may run, if that needs a fresh process.
    reserved_for: Option<JobId>,
    state: State,
    /// When it entered that state.
    since: Instant,
    /// When it got its contexts, once it has.
    ready_at: Instant,
    /// Whether it must go as soon as its job has ended.
    must_leave: bool,
}

#[derive(Debug)]
enum State {
    Leasing,
    Starting,
    Idle,
    Busy(Job),
}

impl Worker {
    fn suits(&self, job: &Job) -> bool {
        let (offer, needs) = (&self.offer, &job.needs);
        !self.must_leave
            && (offer.pool, offer.sharing, offer.exclusive)
                == (needs.pool, needs.sharing, needs.exclusive)
            && self.reserved_for.is_none_or(|reserved| reserved == job.id)
            && offer.choices.iter().any(|devices| needs.choices.contains(devices))
    }

    fn is_ready(&self) -> bool {
        matches!(self.state, State::Idle | State::Busy(_))
    }
}

impl Scheduler {
    /// Takes an event into account, and says what to do about it.
    pub fn handle(&mut self, event: Event, now: Instant) -> Vec<Action> {
        let is_time_to_grow = matches!(event, Event::Tick(_) | Event::Ready(_));
        match event {
            Event::Submitted(job) => {
                self.queue.push(Waiting { job, since: now });
                self.last_submitted = Some(now);
            }
            Event::Withdrawn(id) => self.reject(|job| job.id == id, Outcome::Interrupted),
            Event::Leased { worker, choice } => {
                if let Some(worker) = self.worker(worker) {
                    worker.offer.choices = vec![worker.offer.choices.swap_remove(choice)];
                    (worker.state, worker.since) = (State::Starting, now);
                }
            }
            Event::NoRoom(worker) => drop(self.lose_new_worker(worker, now)),
            Event::Ready(worker) => self.ready(worker, now),
            Event::StartFailed { worker, outcome } => self.start_failed(worker, outcome, now),
            Event::Declined(worker) => {
                if let Some(Worker { state: State::Busy(job), .. }) = self.retire(worker) {
                    self.queue.insert(0, Waiting { job, since: now });
                }
            }
            Event::Finished { worker, took, fitness } => self.finished(worker, took, fitness, now),
            // Every context that stays makes the next binary's slower to create.
            Event::PoolFinished(pool) => self.retire_unwanted(|worker| worker.offer.pool == pool),
            Event::Tick(demand) => self.make_room(&demand, now),
        }
        self.assign_idle_workers(now);
        self.start_needed_workers(now);
        if is_time_to_grow {
            self.start_extra_workers(now);
        }
        std::mem::take(&mut self.actions)
    }

    /// None if it has been retired, which its own thread may not have seen yet.
    fn worker(&mut self, id: WorkerId) -> Option<&mut Worker> {
        self.workers.iter_mut().find(|worker| worker.id == id)
    }

    fn pace(&mut self, needs: &Needs) -> &mut Pace {
        self.paces.entry((needs.pool, needs.sharing)).or_default()
    }

    fn retire(&mut self, id: WorkerId) -> Option<Worker> {
        let worker = self.workers.extract_if(.., |worker| worker.id == id).next()?;
        self.actions.push(Action::Retire(id));
        Some(worker)
    }

    /// Retires those of the `chosen` workers that have no job and that no waiting job could use.
    fn retire_unwanted(&mut self, chosen: impl Fn(&Worker) -> bool) {
        let is_unwanted = |worker: &mut Worker| {
            chosen(worker)
                && !matches!(worker.state, State::Busy(_))
                && !self.queue.iter().any(|waiting| worker.suits(&waiting.job))
        };
        let unwanted = self.workers.extract_if(.., is_unwanted);
        self.actions.extend(unwanted.map(|worker| Action::Retire(worker.id)));
    }

    /// Takes the first `chosen` job off the queue, with this outcome.
    fn reject(&mut self, chosen: impl Fn(&Job) -> bool, outcome: Outcome) {
        let Some(at) = self.queue.iter().position(|waiting| chosen(&waiting.job)) else { return };
        self.actions.push(Action::Reject { job: self.queue.remove(at).job.id, outcome });
        self.retire_unwanted(|it| it.reserved_for.is_some() || matches!(it.state, State::Leasing));
    }

    fn lose_new_worker(&mut self, id: WorkerId, now: Instant) -> Option<Worker> {
        let lost = self.retire(id)?;
        self.pace(&lost.offer).pause_growth(now);
        Some(lost)
    }

    fn start_failed(&mut self, id: WorkerId, outcome: Outcome, now: Instant) {
        let Some(lost) = self.lose_new_worker(id, now) else { return };
        let has_no_other = |job: &&Job| !self.workers.iter().any(|worker| worker.suits(job));
        let jobs = self.queue.iter().map(|waiting| &waiting.job);
        if let Some(id) = jobs.filter(|job| lost.suits(job)).find(has_no_other).map(|job| job.id) {
            self.reject(|job| job.id == id, outcome);
        }
    }

    fn ready(&mut self, id: WorkerId, now: Instant) {
        let Some(worker) = self.worker(id) else { return };
        let (cost, offer) = (now - worker.since, worker.offer.clone());
        (worker.state, worker.since, worker.ready_at) = (State::Idle, now, now);
        if offer.takes_devices() {
            self.pace(&offer).worker_started(cost);
        }
    }

    fn finished(&mut self, id: WorkerId, took: Duration, fitness: Fitness, now: Instant) {
        let Some(worker) = self.worker(id) else { return };
        let State::Busy(job) = std::mem::replace(&mut worker.state, State::Idle) else { return };
        worker.since = now;
        let stays = fitness == Fitness::Fit && !worker.must_leave && worker.reserved_for.is_none();
        if job.needs.takes_devices() {
            let is_rival = |it: &&Worker| it.is_ready() && it.offer.takes_devices();
            let workers = self.workers.iter().filter(is_rival).count() as u32;
            self.pace(&job.needs).test_ended(took, workers);
        }
        if !stays {
            self.retire(id);
        }
    }

    /// Sends away the workers that have long been idle, or whose devices others wait for.
    fn make_room(&mut self, demand: &HashMap<DeviceKey, Demand>, now: Instant) {
        for worker in &mut self.workers {
            let demands = worker.offer.choices[0].iter().filter_map(|device| demand.get(device));
            let pressure = demands.map(|demand| demand.pressure).max().unwrap_or_default();
            worker.must_leave |= match worker.state {
                State::Idle => {
                    pressure > Pressure::None
                        || self.last_submitted > Some(worker.since + IDLE_LIMIT)
                        || now > worker.since + STALL_LIMIT
                }
                State::Busy(_) => pressure == Pressure::AllWorkers && now > worker.ready_at + TURN,
                // It must get the chance to run one job, or two runs could take turns for ever.
                State::Leasing | State::Starting => false,
            };
        }
        self.retire_unwanted(|worker| worker.must_leave || matches!(worker.state, State::Leasing));
    }

    fn assign_idle_workers(&mut self, now: Instant) {
        let idle = self.workers.iter_mut().filter(|worker| matches!(worker.state, State::Idle));
        let mut idle = Vec::from_iter(idle);
        // The most recently used goes first, so that a surplus stays idle and leaves.
        idle.sort_by_key(|worker| std::cmp::Reverse(worker.since));
        for worker in idle {
            if let Some(at) = self.queue.iter().position(|waiting| worker.suits(&waiting.job)) {
                let job = self.queue.remove(at).job;
                self.actions.push(Action::Run { worker: worker.id, job: job.id });
                (worker.state, worker.since) = (State::Busy(job), now);
            }
        }
    }

    /// Starts a worker for each job that has none to wait for.
    fn start_needed_workers(&mut self, now: Instant) {
        for at in 0..self.queue.len() {
            let job = &self.queue[at].job;
            let mut suitable = self.workers.iter().filter(|worker| worker.suits(job));
            let has_one = match job.needs.takes_devices() || job.needs.sharing.is_fresh() {
                true => suitable.next().is_some(),
                // A worker with no device costs next to nothing, so no job waits behind another.
                false => suitable.filter(|it| !it.is_ready()).count() > self.alike_before(at),
            };
            if !has_one {
                self.start(at, Admission::Queue, now);
            }
        }
    }

    fn alike_before(&self, at: usize) -> usize {
        self.queue[..at].iter().filter(|it| it.job.needs == self.queue[at].job.needs).count()
    }

    /// Starts workers where waiting costs more than they do.
    fn start_extra_workers(&mut self, now: Instant) {
        let mut backlogged = Vec::new();
        for at in 0..self.queue.len() {
            let Waiting { job, since } = &self.queue[at];
            let needs = &job.needs;
            let is_shared = !needs.sharing.is_fresh() && needs.takes_devices();
            if !is_shared || self.alike_before(at) > 0 {
                continue;
            }
            let suitable = Vec::from_iter(self.workers.iter().filter(|worker| worker.suits(job)));
            let ready = suitable.iter().filter(|worker| worker.is_ready()).count() as u32;
            let is_used = |device| suitable.iter().any(|it| it.offer.choices[0].contains(device));
            let at_work = suitable.iter().filter(|worker| worker.is_ready());
            let backlog = Backlog {
                since: *since,
                stalled: at_work.map(|worker| now - worker.since).min().unwrap_or_default(),
                jobs: self.queue.iter().filter(|other| other.job.needs == *needs).count() as u32,
                ready,
                starting: suitable.len() as u32 - ready,
                planned: job.planned,
                has_unused_devices: needs.choices.iter().any(|set| !set.iter().any(is_used)),
            };
            let room = job.most_workers.saturating_sub(suitable.len() as u32);
            let key = (needs.pool, needs.sharing);
            backlogged.extend((ready > 0).then_some(key));
            let extra = self.paces.entry(key).or_default().extra_workers(backlog, now).min(room);
            // An exclusive job's second worker could only wait for its first, unless on other devices.
            if !needs.exclusive || backlog.has_unused_devices {
                (0..extra).for_each(|_| self.start(at, Admission::IfFree, now));
            }
        }
        let cleared = self.paces.iter_mut().filter(|(key, _)| !backlogged.contains(key));
        cleared.for_each(|(_, pace)| pace.backlog_cleared());
    }

    fn start(&mut self, at: usize, admission: Admission, now: Instant) {
        let job = &self.queue[at].job;
        self.workers_started += 1;
        let id = WorkerId(self.workers_started);
        self.actions.push(Action::Start { worker: id, like: job.id, admission });
        self.workers.push(Worker {
            id,
            offer: job.needs.clone(),
            reserved_for: job.needs.sharing.is_fresh().then_some(job.id),
            state: State::Leasing,
            since: now,
            ready_at: now,
            must_leave: false,
        });
    }
}
