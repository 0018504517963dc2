//! The workers of one test binary in one environment, as an executor.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gpugate_rules::{FreshReason, Outcome, Placement, ProblemRecord};

use super::dispatcher::Dispatcher;
use super::job::{Choice, JobDetails, JobUpdate, PoolState};
use super::launch::Launch;
use crate::console::{CHECK_EVERY, Caller, Console};
use crate::execution::{EarlierTest, ExecRequest, Execution, Executor};
use crate::lease::LongWait;
use crate::protocol::Reuse;
use crate::scheduler::{Event, Job, JobId, Needs, PoolId, Sharing};

/// How many pieces of output a worker's thread may be ahead of the test's.
const OUTPUT_BACKLOG: usize = 16;

pub(crate) struct BinaryPool {
    id: PoolId,
    state: Arc<PoolState>,
    dispatcher: Arc<Dispatcher>,
}

fn next_number() -> u64 {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed)
}

impl BinaryPool {
    pub fn new(dispatcher: Arc<Dispatcher>, launch: Launch) -> Self {
        let (habits, problems, unchecked) = Default::default();
        let state = Arc::new(PoolState { launch, habits, problems, unchecked });
        Self { id: PoolId(next_number()), state, dispatcher }
    }

    fn job(&self, request: &ExecRequest<'_>) -> Job {
        let Launch { suite, reuse, .. } = &self.state.launch;
        let keys = |placement: &Placement| {
            placement
                .devices
                .iter()
                .map(|&index| suite.devices[index].slots.device.clone())
                .collect()
        };
        let needs = Needs {
            pool: self.id,
            sharing: match reuse {
                Reuse::Never if !request.sharing.is_fresh() => {
                    Sharing::Fresh(FreshReason::Isolated)
                }
                _ => request.sharing,
            },
            choices: request.placements.iter().map(keys).collect(),
            exclusive: request.plan.exclusive,
        };
        let planned = match needs.sharing {
            Sharing::ExpectedFailures => suite.counts.expected_failures,
            _ => suite.counts.warm,
        };
        let habits = self.state.habits.lock().expect("no holder panics");
        let room =
            |placement: &Placement| habits.most_workers(suite.least_memory(&placement.devices));
        let most_workers = request.placements.iter().map(room).fold(0, u32::saturating_add);
        Job { id: JobId(next_number()), needs, planned, most_workers }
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
            test: Arc::new(EarlierTest {
                task: request.task(index),
                variables: request.variables.clone(),
                timeout: request.plan.timeout,
                serial: request.plan.serial.clone(),
            }),
            expectation: request.expectation(index),
        };
        let (sender, updates) = sync_channel(OUTPUT_BACKLOG);
        let details = Arc::new(JobDetails {
            pool: self.state.clone(),
            claim: ExecRequest { sharing: job.needs.sharing, ..*request }.claim(),
            sharing: job.needs.sharing,
            choices: request.placements.iter().enumerate().map(choice).collect(),
            preceded_by: request.preceded_by.cloned(),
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
                    console.until_resumed()?;
                    return self.execute(request, console);
                }
                Ok(JobUpdate::Done(result)) => return result.map(|execution| *execution),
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

    fn finish(&self) -> Vec<ProblemRecord> {
        loop {
            // Again each time, for a worker that was still busy.
            self.dispatcher.dispatch(Event::PoolFinished(self.id));
            if Arc::strong_count(&self.state.unchecked) == 1 {
                return self.state.problems.take();
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
