//! Puts events to the scheduler, and carries out its actions. Nothing here waits.

use std::collections::HashMap;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::job::{JobDetails, JobUpdate};
use super::worker::{Instruction, Link, supervise_worker};
use crate::error::Result;
use crate::lease::Ledger;
use crate::lease::queue::{Demand, DeviceKey};
use crate::run::runtime_folder;
use crate::scheduler::{Action, Event, Job, JobId, Scheduler, WorkerId};

/// How often the scheduler is told the time and how the devices stand.
const TICK: Duration = Duration::from_millis(20);

pub(crate) struct Dispatcher {
    pub(super) ledger: Ledger,
    tables: Mutex<Tables>,
}

#[derive(Default)]
struct Tables {
    scheduler: Scheduler,
    /// The jobs that wait for a worker.
    jobs: HashMap<JobId, Arc<JobDetails>>,
    workers: HashMap<WorkerId, WorkerHandle>,
    demand: HashMap<DeviceKey, Demand>,
}

struct WorkerHandle {
    instructions: Sender<Instruction>,
    has_devices: bool,
}

impl Dispatcher {
    pub fn start() -> Result<Arc<Self>> {
        let ledger = Ledger::in_folder(&runtime_folder()?);
        let dispatcher = Arc::new(Self { ledger, tables: Mutex::default() });
        let weak = Arc::downgrade(&dispatcher);
        thread::spawn(move || Self::keep_ticking(&weak));
        Ok(dispatcher)
    }

    fn keep_ticking(dispatcher: &Weak<Self>) {
        loop {
            thread::sleep(TICK);
            let Some(dispatcher) = dispatcher.upgrade() else { return };
            let has_devices = dispatcher.tables().workers.values().any(|it| it.has_devices);
            // A ledger that cannot be read fails the next test that needs a lease.
            let demand = has_devices.then(|| dispatcher.ledger.demand().ok()).flatten();
            let demand = demand.unwrap_or_default();
            dispatcher.tables().demand.clone_from(&demand);
            dispatcher.dispatch(Event::Tick(demand));
        }
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.tables.lock().expect("no holder panics")
    }

    pub(super) fn submit(self: &Arc<Self>, job: Job, details: Arc<JobDetails>) {
        self.tables().jobs.insert(job.id, details);
        self.dispatch(Event::Submitted(job));
    }

    pub(super) fn is_waiting(&self, job: JobId) -> bool {
        self.tables().jobs.contains_key(&job)
    }

    pub(super) fn dispatch(self: &Arc<Self>, event: Event) {
        let Tables { scheduler, jobs, workers, .. } = &mut *self.tables();
        for action in scheduler.handle(event, Instant::now()) {
            match action {
                Action::Start { worker, like, admission } => {
                    let (instructions, inbox) = channel();
                    let (like, link) = (jobs[&like].clone(), self.clone());
                    let has_devices = like.claim.is_some();
                    workers.insert(worker, WorkerHandle { instructions, has_devices });
                    thread::spawn(move || {
                        supervise_worker(worker, &like, admission, &inbox, &link)
                    });
                }
                Action::Run { worker, job } => {
                    let details = jobs.remove(&job).expect("a job is given to one worker");
                    let sent = workers[&worker].instructions.send(Instruction::Run(job, details));
                    sent.expect("a worker's thread lasts until it is retired");
                }
                // Closing the channel is what retires it.
                Action::Retire(worker) => drop(workers.remove(&worker)),
                Action::Reject { job, outcome } => {
                    let details = jobs.remove(&job).expect("only a waiting job is rejected");
                    details.tell(JobUpdate::Done(Err(outcome)));
                }
            }
        }
    }
}

impl Link for Arc<Dispatcher> {
    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn report(&self, event: Event) {
        self.dispatch(event);
    }

    fn hand_back(&self, job: JobId, details: Arc<JobDetails>) {
        self.tables().jobs.insert(job, details);
    }

    fn contexts_on(&self, device: &str) -> usize {
        self.tables().demand.get(device).map_or(0, |demand| demand.holders)
    }
}
