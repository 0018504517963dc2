//! Starts the workers of one test binary.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use gpugate_rules::Outcome;

use crate::console::{Console, Tail};
use crate::execution::cannot_lease;
use crate::lease::Lease;
use crate::planning::Suite;
use crate::protocol::{FromWorker, Reuse, Role, Variables, WorkerSetup};
use crate::supervisor::Supervisor;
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

impl Launch {
    /// Starts a worker, and waits until it holds its contexts.
    pub(super) fn start(
        &self,
        WorkerKind { reuse, devices, mut lease, variables }: WorkerKind<'_>,
        console: &mut dyn Console,
    ) -> Result<Supervisor, Outcome> {
        let suite = &self.suite;
        let mut command = Command::new(&self.program);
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
            lease: lease.map(|lease| lease.lock_path()),
            devices: suite.identify(devices),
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
        Ok(process)
    }
}

pub(super) fn out_of_turn(message: &FromWorker) -> Outcome {
    Outcome::NotRun(format!("the worker sent a message out of turn: {message:?}"))
}
