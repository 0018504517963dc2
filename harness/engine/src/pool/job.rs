//! What a test's own thread hands to a worker's thread, and what it gets back.

use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex};

use gpugate_rules::Outcome;

use super::habits::Habits;
use super::launch::Launch;
use crate::console::{Caller, Console};
use crate::execution::{EarlierTest, Execution, Expectation, Problems};
use crate::lease::queue::Claim;
use crate::scheduler::Sharing;
use crate::sys::Stream;

/// What the threads of one binary's pool share.
pub(super) struct PoolState {
    pub launch: Launch,
    pub habits: Mutex<Habits>,
    pub problems: Problems,
    /// Each worker holds a clone from its first test until its exit has been checked.
    pub unchecked: Arc<()>,
}

/// All that is needed to run a job, or to start a worker that suits it.
pub(super) struct JobDetails {
    pub pool: Arc<PoolState>,
    pub claim: Option<Claim>,
    pub sharing: Sharing,
    /// One for each of the request's placements.
    pub choices: Vec<Choice>,
    /// A test to run first in the same process.
    pub preceded_by: Option<Arc<EarlierTest>>,
    /// Kept up to date by the test's own thread.
    pub caller: Mutex<Caller>,
    pub updates: SyncSender<JobUpdate>,
}

/// Devices that a job may have, and what is to run on them.
pub(super) struct Choice {
    pub devices: Vec<usize>,
    pub test: Arc<EarlierTest>,
    pub expectation: Option<Expectation>,
}

pub(super) enum JobUpdate {
    Output(Stream, Vec<u8>),
    Done(Result<Box<Execution>, Outcome>),
}

impl JobDetails {
    pub fn tell(&self, update: JobUpdate) {
        self.updates.send(update).expect("a test's thread waits until its job is done");
    }
}

impl Console for &JobDetails {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.tell(JobUpdate::Output(stream, bytes.to_vec()));
    }

    fn caller(&mut self) -> Caller {
        *self.caller.lock().expect("no holder panics")
    }
}
