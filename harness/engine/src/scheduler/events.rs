//! What the scheduler is told, and what it orders.

use std::collections::HashMap;
use std::time::Duration;

use gpugate_rules::Outcome;

use crate::lease::queue::{Demand, DeviceKey};

/// One execution of a test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct JobId(pub u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WorkerId(pub u64);

/// One test binary in one environment. Only its own workers can run its tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct PoolId(pub u64);

/// Which other tests a job may share a process with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Sharing {
    /// Any that have left nothing behind.
    Warm,
    /// None.
    Fresh,
}

/// What a job asks of its worker.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Needs {
    pub pool: PoolId,
    pub sharing: Sharing,
    /// The sets of devices that would do. A job that takes no device has one empty set.
    pub choices: Vec<Vec<DeviceKey>>,
    pub exclusive: bool,
}

impl Needs {
    pub fn takes_devices(&self) -> bool {
        !self.choices[0].is_empty()
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Job {
    pub id: JobId,
    pub needs: Needs,
    /// How many jobs like it the binary has, unless a filter leaves some out.
    pub planned: u32,
}

/// Whether a worker can serve another test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fitness {
    Fit,
    Unfit,
}

#[derive(Debug)]
pub(crate) enum Event {
    Submitted(Job),
    /// The job's caller has gone, or has been suspended.
    Withdrawn(JobId),
    /// The worker has a lease on this choice of the job that it was started for.
    Leased {
        worker: WorkerId,
        choice: usize,
    },
    /// The worker was to start only if a lease was free, and none was.
    NoRoom(WorkerId),
    /// The worker holds its contexts.
    Ready(WorkerId),
    /// The worker could not start. A job that has no other worker to wait for gets the outcome.
    StartFailed {
        worker: WorkerId,
        outcome: Outcome,
    },
    /// The worker was found unfit just before its job, which has therefore not begun.
    Declined(WorkerId),
    Finished {
        worker: WorkerId,
        took: Duration,
        fitness: Fitness,
    },
    /// The pool's last test has ended.
    PoolFinished(PoolId),
    /// Time has passed, and this is how the devices stand.
    Tick(HashMap<DeviceKey, Demand>),
}

/// Whether a new worker waits for its lease.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    /// It does, because some job has no other worker.
    Queue,
    /// It does not, because it would only speed things up.
    IfFree,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Lease devices and start a worker that suits `like`. It is not tied to that job.
    Start {
        worker: WorkerId,
        like: JobId,
        admission: Admission,
    },
    Run {
        worker: WorkerId,
        job: JobId,
    },
    /// End a worker that has no job, or give up starting it.
    Retire(WorkerId),
    /// The job gets no worker, and has this outcome.
    Reject {
        job: JobId,
        outcome: Outcome,
    },
}
