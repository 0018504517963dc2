//! The thread that supervises one worker, from its lease to its exit.

use std::collections::VecDeque;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::{Duration, Instant};

use gpugate_rules::Outcome;

use super::job::{JobDetails, JobUpdate, Launch};
use crate::console::{Caller, Captured, Console, Tail};
use crate::execution::{Execution, cannot_lease};
use crate::lease::{Lease, Ledger};
use crate::protocol::{FromWorker, Reuse, Role, TaskReport, ToWorker, WorkerSetup};
use crate::scheduler::{Admission, Event, Fitness, JobId, WorkerId};
use crate::supervisor::{Stop, Supervisor};
use crate::sys::{Stream, Wiring};
use crate::variable;

/// How many of the tests before a failure are named.
const REMEMBERED: usize = 20;
/// How long a worker with no test may take to exit before it is killed.
const RETIREMENT: Duration = Duration::from_secs(1);
/// A generous figure for what a context takes of a device's memory.
const CONTEXT_SIZE: u64 = 768 << 20;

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
    let mut worker = match WorkerProcess::start(like, lease, &mut startup) {
        Ok(worker) => worker,
        Err(outcome) => return failed(outcome),
    };
    link.report(Event::Ready(id));

    for Instruction::Run(job, details) in inbox {
        // A death or output since its last test would be blamed on this one.
        if !worker.recent.is_empty() && !worker.process.is_quiet() {
            link.hand_back(job, details);
            return link.report(Event::Declined(id));
        }
        for (stream, bytes) in startup.printed.drain(..) {
            details.tell(JobUpdate::Output(stream, bytes));
        }
        let (execution, fitness) = worker.run(&details, link);
        link.report(Event::Finished { worker: id, took: execution.duration, fitness });
        details.tell(JobUpdate::Done(Ok(execution)));
        if fitness == Fitness::Unfit {
            return;
        }
    }
    worker.exit(RETIREMENT, &mut Captured::default());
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

struct WorkerProcess {
    process: Supervisor,
    _lease: Option<Lease>,
    launch: Arc<Launch>,
    reuse: Reuse,
    /// Its devices, as indices in the machine.
    devices: Vec<usize>,
    /// The last tests that it has run, oldest first.
    recent: VecDeque<String>,
}

impl WorkerProcess {
    /// Starts a worker on the devices of `lease`, and waits until it holds their contexts.
    fn start(
        like: &JobDetails,
        mut lease: Option<Lease>,
        console: &mut dyn Console,
    ) -> Result<Self, Outcome> {
        let (launch, suite) = (like.launch.clone(), &like.launch.suite);
        let devices = like.choices[lease.as_ref().map_or(0, Lease::choice)].devices.clone();
        let mut command = Command::new(&launch.program);
        if let Some(surroundings) = &launch.surroundings {
            let environment = surroundings.environment.iter().cloned();
            command.current_dir(&surroundings.folder).env_clear().envs(environment);
        }
        command.arg(Role::Worker.flag()).env(variable::INSIDE_TEST, "1");
        suite.confine(command.envs(like.variables.pairs()), &devices);
        let mut process = Supervisor::spawn(command, Wiring::Channel, launch.outputs)
            .map_err(|error| Outcome::NotRun(format!("cannot start a worker: {error}")))?;
        if let Some(lease) = &mut lease {
            lease.give_to(process.id()).map_err(cannot_lease)?;
        }
        let setup = WorkerSetup {
            stamp: suite.stamp,
            reuse: like.reuse,
            lease: lease.as_ref().map(Lease::lock_path),
            devices: suite.identify(&devices),
        };
        process.send(&setup, suite.machine_json.as_bytes());
        let mut tail = Tail::new(console);
        match process.receive(Some(suite.start_limit), &mut tail) {
            Ok(FromWorker::Ready) => {}
            Ok(FromWorker::Unable(why)) => return Err(Outcome::NotRun(why)),
            Ok(other) => return Err(out_of_turn(&other)),
            Err(stop) => match stop.outcome("before it had a context", &tail) {
                // No body has run, so no xfail may take this for the failure that it expects.
                Outcome::Failed(_, message) => return Err(Outcome::NotRun(message)),
                other => return Err(other),
            },
        }
        tracing::debug!(pid = process.id(), binary = %suite.binary, "a worker started");
        let (reuse, recent) = (like.reuse, VecDeque::new());
        Ok(Self { process, _lease: lease, launch, reuse, devices, recent })
    }

    fn run(&mut self, mut job: &JobDetails, link: &dyn Link) -> (Execution, Fitness) {
        let placement = job.choices.iter().position(|choice| choice.devices == self.devices);
        let placement = placement.expect("a job gets only a worker that suits it");
        let (task, timeout) = (job.choices[placement].task.clone(), job.timeout);
        let (name, began) = (task.name.clone(), Instant::now());
        self.process.send(&ToWorker::Run(task), &job.variables.0);

        let mut tail = Tail::new(&mut job);
        let received = match self.process.receive(timeout, &mut tail) {
            Ok(FromWorker::Finished(report)) => Ok(report),
            Ok(other) => Err(out_of_turn(&other)),
            Err(stop) => Err(stop.outcome("in its body", &tail)),
        };
        let duration = began.elapsed();
        let (mut execution, fitness) = match received {
            Err(outcome) => (Execution::from(outcome), Fitness::Unfit),
            Ok(mut report) => {
                let mut fitness = self.fitness(&name, &report, link);
                if self.reuse == Reuse::Never {
                    // Sanitizers and destructors report at exit, so that is part of the test.
                    report
                        .attempt
                        .outcomes
                        .extend(self.exit(self.launch.suite.start_limit, &mut tail));
                    fitness = Fitness::Unfit;
                }
                let TaskReport { attempt, answer, .. } = report;
                (Execution { attempt, answer, ..Execution::default() }, fitness)
            }
        };
        if fitness == Fitness::Unfit {
            self.process.kill();
            execution.earlier = self.recent.drain(..).collect();
        }
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
        }
        self.recent.push_back(name);
        (Execution { placement, duration, ..execution }, fitness)
    }

    fn fitness(&mut self, test: &str, report: &TaskReport, link: &dyn Link) -> Fitness {
        // Free memory is the whole device's, so what the other contexts take is allowed for.
        let devices = || self.devices.iter().map(|&index| &self.launch.suite.devices[index]);
        let total: u64 = devices().map(|device| device.memory).sum();
        let others = devices().map(|it| link.contexts_on(&it.slots.device).saturating_sub(1));
        let allowed = (total / 8).min(1 << 30) + CONTEXT_SIZE * others.sum::<usize>() as u64;
        let memory = (report.memory_gone > allowed).then_some("much device memory");
        let Some(what) = report.left_behind.as_deref().or(memory) else { return Fitness::Fit };
        tracing::debug!(pid = self.process.id(), "{test} left {what} behind");
        Fitness::Unfit
    }

    /// Tells it to exit, and returns the outcome if that goes wrong.
    fn exit(&mut self, limit: Duration, console: &mut dyn Console) -> Option<Outcome> {
        self.process.send(&ToWorker::Exit, &[]);
        let mut tail = Tail::new(console);
        match self.process.wait(Some(limit), &mut tail) {
            Stop::Ended(status) if status.success() => None,
            stop => Some(stop.outcome("after its body had ended", &tail)),
        }
    }
}

fn out_of_turn(message: &FromWorker) -> Outcome {
    Outcome::NotRun(format!("the worker sent a message out of turn: {message:?}"))
}
