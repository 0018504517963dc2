//! The thread that supervises one worker, from its lease to its exit.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::SystemTime;

use gpugate_rules::{Leftover, WorkerEnd};

use super::job::{JobDetails, JobUpdate};
use super::process::WorkerProcess;
use crate::console::{Caller, Console};
use crate::execution::cannot_lease;
use crate::lease::{Lease, Ledger};
use crate::scheduler::{Admission, Event, Fitness, JobId, WorkerId};
use crate::sys::Stream;

/// What a worker's thread is told. It retires the worker when the channel closes.
pub(super) enum Instruction {
    Run(JobId, Arc<JobDetails>),
}

/// What a worker's thread needs of its dispatcher.
pub(super) trait Link {
    fn ledger(&self) -> &Ledger;
    fn report(&self, event: Event);
    /// Makes a job that has not begun wait again.
    fn hand_back(&self, job: JobId, details: Arc<JobDetails>);
    /// How many leases there were on a device at the last look.
    fn contexts_on(&self, device: &str) -> usize;
}

/// Starts a worker that suits the job `like`, and has it run the jobs that come to `inbox`.
pub(super) fn supervise_worker(
    id: WorkerId,
    like: &JobDetails,
    admission: Admission,
    inbox: &Receiver<Instruction>,
    link: &dyn Link,
) {
    let asked = SystemTime::now();
    let mut startup = Startup { inbox, printed: Vec::new() };
    let keep_waiting = || admission == Admission::Queue && startup.caller() == Caller::Waiting;
    let failed = |outcome| link.report(Event::StartFailed { worker: id, outcome });
    let lease = match like.claim.as_ref().map(|claim| link.ledger().lease(claim, keep_waiting)) {
        None => None,
        Some(Ok(Some(lease))) => Some(lease),
        Some(Ok(None)) => return link.report(Event::NoRoom(id)),
        Some(Err(error)) => return failed(cannot_lease(error)),
    };
    link.report(Event::Leased { worker: id, choice: lease.as_ref().map_or(0, Lease::choice) });
    let mut worker = match WorkerProcess::start(like, lease, asked, &mut startup) {
        Ok(worker) => worker,
        Err(outcome) => return failed(outcome),
    };
    link.report(Event::Ready(id));

    for Instruction::Run(job, details) in inbox {
        if !worker.is_as_it_was_left() {
            link.hand_back(job, details);
            link.report(Event::Declined(id));
            return worker.retire(WorkerEnd::Replaced(Leftover::Output));
        }
        for (stream, bytes) in startup.printed.drain(..) {
            details.tell(JobUpdate::Output(stream, bytes));
        }
        let execution = worker.run(&details, &|device| link.contexts_on(device));
        let fitness = if worker.has_ended() { Fitness::Unfit } else { Fitness::Fit };
        link.report(Event::Finished { worker: id, took: execution.duration, fitness });
        details.tell(JobUpdate::Done(Ok(Box::new(execution))));
    }
    worker.retire(WorkerEnd::Retired);
}

/// The console of a worker that has no job yet. Its first job gets what it has printed.
struct Startup<'a> {
    inbox: &'a Receiver<Instruction>,
    printed: Vec<(Stream, Vec<u8>)>,
}

impl Console for Startup<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.printed.push((stream, bytes.to_vec()));
    }

    fn caller(&mut self) -> Caller {
        // No job comes before the worker is ready, so this takes nothing from the inbox.
        match self.inbox.try_recv() {
            Err(TryRecvError::Disconnected) => Caller::Gone,
            _ => Caller::Waiting,
        }
    }
}
