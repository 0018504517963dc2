//! What a test's own thread hands to a worker's thread, and what it gets back.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gpugate_rules::Outcome;

use crate::console::{Caller, Console};
use crate::execution::Execution;
use crate::lease::queue::Claim;
use crate::planning::Suite;
use crate::protocol::{Reuse, Task, Variables};
use crate::sys::{Outputs, Stream};

/// How one binary's workers are started.
#[derive(Debug)]
pub(crate) struct Launch {
    pub suite: Suite,
    pub program: PathBuf,
    /// None if workers are like this process.
    pub surroundings: Option<Surroundings>,
    pub outputs: Outputs,
    pub reuse: Reuse,
}

/// A process's working directory and environment.
#[derive(Debug)]
pub(crate) struct Surroundings {
    pub folder: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
}

/// All that is needed to run a job, or to start a worker that suits it.
pub(super) struct JobDetails {
    pub launch: Arc<Launch>,
    pub claim: Option<Claim>,
    pub reuse: Reuse,
    /// One for each of the request's placements.
    pub choices: Vec<Choice>,
    pub variables: Variables,
    pub timeout: Option<Duration>,
    /// Kept up to date by the test's own thread.
    pub caller: Mutex<Caller>,
    pub updates: SyncSender<JobUpdate>,
}

/// Devices that a job may have, and what is to run on them.
pub(super) struct Choice {
    pub devices: Vec<usize>,
    pub task: Task,
}

pub(super) enum JobUpdate {
    Output(Stream, Vec<u8>),
    Done(Result<Execution, Outcome>),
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
