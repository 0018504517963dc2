//! Starts the workers of one test binary.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};

use gpugate_rules::Outcome;

use crate::console::{Console, Tail};
use crate::devices::health::{self, Examination, Troubles};
use crate::execution::cannot_lease;
use crate::lease::Lease;
use crate::planning::Suite;
use crate::protocol::{FromWorker, Reuse, Role, Variables, WorkerSetup};
use crate::sanitizer::{Sanitizer, SanitizerLog};
use crate::supervisor::{Stop, Supervisor};
use crate::sys::{Outputs, Wiring};
use crate::variable;

/// How one binary's workers are started.
#[derive(Debug, Clone)]
pub(crate) struct Launch {
    pub suite: Suite,
    pub program: PathBuf,
    /// None if workers are like this process.
    pub surroundings: Option<Surroundings>,
    pub outputs: Outputs,
    pub reuse: Reuse,
}

/// A process's working directory and environment.
#[derive(Debug, Clone)]
pub(crate) struct Surroundings {
    pub folder: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
}

/// What differs between one binary's workers.
pub(super) struct WorkerKind<'a> {
    pub reuse: Reuse,
    /// Its devices, as indices in the machine.
    pub devices: &'a [usize],
    pub lease: Option<&'a mut Lease>,
    /// Values to start with for the variables that change from test to test.
    pub variables: &'a Variables,
}

/// A worker that holds its contexts.
pub(super) struct Launched {
    pub process: Supervisor,
    pub sanitizer_log: Option<SanitizerLog>,
}

impl Launch {
    /// Starts a worker, and waits until it holds its contexts.
    pub(super) fn start(
        &self,
        WorkerKind { reuse, devices, mut lease, variables }: WorkerKind<'_>,
        console: &mut dyn Console,
    ) -> Result<Launched, Outcome> {
        let (suite, since) = (&self.suite, SystemTime::now());
        let sickness = || Troubles::of(suite).sickness(devices).map(Outcome::MachineFailure);
        sickness().map_or(Ok(()), Err)?;
        let (prefix, mut sanitizer_log) =
            suite.sanitizer.as_ref().map(Sanitizer::prefix).transpose()?.unzip();
        let mut words = prefix.into_iter().flatten().chain([self.program.clone().into()]);
        let mut command = Command::new(words.next().expect("the program is among them"));
        command.args(words);
        if let Some(surroundings) = &self.surroundings {
            let environment = surroundings.environment.iter().cloned();
            command.current_dir(&surroundings.folder).env_clear().envs(environment);
        }
        command.arg(Role::Worker.flag()).env(variable::INSIDE_TEST, "1");
        suite.confine(command.envs(variables.pairs()), devices);
        let mut process = Supervisor::spawn(command, Wiring::Channel, self.outputs)
            .map_err(|error| Outcome::NotRun(format!("cannot start a worker: {error}")))?;
        if let Some(lease) = &mut lease {
            lease.give_to(process.id()).map_err(cannot_lease)?;
        }
        let setup = WorkerSetup {
            stamp: suite.stamp,
            reuse,
            keep_env: suite.keep_env.clone(),
            activity: suite.activity,
            lease: lease.as_ref().map(|lease| lease.lock_path()),
            devices: suite.identify(devices),
        };
        process.send(&setup, suite.machine_json.as_bytes());
        let mut tail = Tail::new(console);
        let limit = suite.start_limit / 2;
        let is_late = |answer: &Result<FromWorker, Stop>| matches!(answer, Err(Stop::TimedOut(_)));
        let mut answer = process.receive(Some(limit), &mut tail);
        if is_late(&answer) && !devices.is_empty() {
            // The driver may hang. Every device is tried in the second half of this worker's time.
            let all = &Vec::from_iter(0..suite.devices.len());
            let is_still_late = || {
                answer = process.receive(Some(Duration::ZERO), &mut tail);
                is_late(&answer)
            };
            Examination { suite, devices: all, since, limit }.run(is_still_late).ok();
            sickness().map_or(Ok(()), Err)?;
        }
        if is_late(&answer) {
            answer = process.receive(Some(limit), &mut tail);
        }
        if let Some(Outcome::NotRun(why) | Outcome::Failed(_, why)) =
            sanitizer_log.as_mut().and_then(SanitizerLog::take_finding)
        {
            return Err(Outcome::NotRun(tail.with_last_lines(&why)));
        }
        match answer {
            Ok(FromWorker::Ready) => lease.into_iter().for_each(Lease::note_resting_memory),
            Ok(FromWorker::Unable(why)) => {
                return Err(health::start_failed(suite, devices, since, why));
            }
            Err(Stop::TimedOut(_)) => {
                let what =
                    format!("the test's process had no context after {:?}", suite.start_limit);
                return Err(Outcome::NotRun(tail.with_last_lines(&what)));
            }
            Ok(other) => return Err(out_of_turn(&other)),
            Err(stop) => match stop.outcome("before it had a context", &tail) {
                // No body has run, so no xfail may take this for the failure that it expects.
                Outcome::Failed(_, message) => return Err(Outcome::NotRun(message)),
                other => return Err(other),
            },
        }
        tracing::debug!(pid = process.id(), binary = %suite.binary, "a worker started");
        Ok(Launched { process, sanitizer_log })
    }
}

pub(super) fn out_of_turn(message: &FromWorker) -> Outcome {
    Outcome::NotRun(format!("the worker sent a message out of turn: {message:?}"))
}
