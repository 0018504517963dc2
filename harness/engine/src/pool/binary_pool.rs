//! The workers of one test binary in one environment, as an executor.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use gpugate_rules::{Outcome, Placement};

use super::dispatcher::Dispatcher;
use super::job::{Choice, JobDetails, JobUpdate, Launch};
use crate::console::{Caller, Console};
use crate::execution::{ExecRequest, Execution, Executor};
use crate::lease::LongWait;
use crate::protocol::Reuse;
use crate::scheduler::{Event, Job, JobId, Needs, PoolId, Sharing};
use crate::supervisor::CHECK_EVERY;

/// How many pieces of output a worker's thread may be ahead of the test's.
const OUTPUT_BACKLOG: usize = 16;

pub(crate) struct BinaryPool {
    id: PoolId,
    launch: Arc<Launch>,
    dispatcher: Arc<Dispatcher>,
}

fn next_number() -> u64 {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed)
}

impl BinaryPool {
    pub fn new(dispatcher: Arc<Dispatcher>, launch: Launch) -> Self {
        Self { id: PoolId(next_number()), launch: Arc::new(launch), dispatcher }
    }

    /// Lets its workers go, since no further test is expected.
    pub fn finish(&self) {
        self.dispatcher.dispatch(Event::PoolFinished(self.id));
    }

    fn execute_when_resumed(
        &self,
        request: &ExecRequest<'_>,
        console: &mut dyn Console,
    ) -> Result<Execution, Outcome> {
        loop {
            match console.caller() {
                Caller::Suspended => std::thread::sleep(CHECK_EVERY),
                Caller::Waiting => return self.execute(request, console),
                Caller::Gone => return Err(Outcome::Interrupted),
            }
        }
    }

    fn job(&self, request: &ExecRequest<'_>) -> Job {
        let suite = &self.launch.suite;
        let keys = |placement: &Placement| {
            placement
                .devices
                .iter()
                .map(|&index| suite.devices[index].slots.device.clone())
                .collect()
        };
        let needs = Needs {
            pool: self.id,
            sharing: if self.launch.reuse == Reuse::Warm {
                request.sharing
            } else {
                Sharing::Fresh
            },
            choices: request.placements.iter().map(keys).collect(),
            exclusive: request.plan.exclusive,
        };
        Job { id: JobId(next_number()), needs, planned: suite.gpu_tests }
    }
}

impl Executor for BinaryPool {
    fn execute(
        &self,
        request: &ExecRequest<'_>,
        console: &mut dyn Console,
    ) -> Result<Execution, Outcome> {
        let job = self.job(request);
        let choice = |(index, placement): (usize, &Placement)| Choice {
            devices: placement.devices.clone(),
            task: request.task(index),
        };
        let (sender, updates) = sync_channel(OUTPUT_BACKLOG);
        let details = Arc::new(JobDetails {
            launch: self.launch.clone(),
            claim: ExecRequest { sharing: job.needs.sharing, ..*request }.claim(),
            reuse: if job.needs.sharing == Sharing::Fresh { Reuse::Never } else { Reuse::Warm },
            choices: request.placements.iter().enumerate().map(choice).collect(),
            variables: request.variables.clone(),
            timeout: request.plan.timeout,
            caller: Mutex::new(Caller::Waiting),
            updates: sender,
        });
        let id = job.id;
        self.dispatcher.submit(job, details.clone());

        let (mut wait, mut checked) = (LongWait::start(), Instant::now());
        let mut was_suspended = false;
        loop {
            match updates.recv_timeout(CHECK_EVERY) {
                Ok(JobUpdate::Output(stream, bytes)) => console.output(stream, &bytes),
                // A suspended run must not hold a place in any queue, so it queues again later.
                Ok(JobUpdate::Done(Err(Outcome::Interrupted))) if was_suspended => {
                    return self.execute_when_resumed(request, console);
                }
                Ok(JobUpdate::Done(result)) => return result,
                Err(_) => {}
            }
            if checked.elapsed() >= CHECK_EVERY {
                checked = Instant::now();
                let caller = console.caller();
                *details.caller.lock().expect("no holder panics") = caller;
                was_suspended = caller == Caller::Suspended;
                if caller != Caller::Waiting {
                    self.dispatcher.dispatch(Event::Withdrawn(id));
                } else if let Some(claim) = &details.claim
                    && self.dispatcher.is_waiting(id)
                {
                    wait.mention(&self.dispatcher.ledger, claim, console);
                }
            }
        }
    }
}
