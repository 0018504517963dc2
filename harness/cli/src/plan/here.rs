//! This machine, as each test binary would find it in a run.

use std::path::Path;

use anyhow::{Context, Result};
use gpugate_capabilities::{Condition, Machine, Stack};
use gpugate_engine::{RecordFile, RunFolder, RunId, variable};
use gpugate_rules::{Harness, Lane};

use crate::inventory::{Binary, Build, scratch};
use crate::process::capture;
use crate::project::Project;
use crate::{parallel, records};

/// This machine, and the settings that a run here would have.
pub struct Here {
    /// One for each binary, since each has custom facts of its own.
    pub machines: Vec<Machine>,
    pub expect: Option<Condition>,
    pub lane: Option<Lane>,
    pub recheck: bool,
}

/// Asks each of the `wanted` binaries. The others' machines are left unprobed.
pub fn read(
    project: &Project,
    build: &Build,
    wanted: &[Option<(&Binary, Harness)>],
) -> Result<Here> {
    let settings = &project.settings;
    let lane =
        settings.lane.as_deref().map(|name| project.workspace.lane_for_run(name)).transpose()?;
    let run = RunId::owned_here();
    let machines = parallel::map("Probing for test binaries", wanted, |wanted| match *wanted {
        Some((binary, harness)) => ask(build, (binary, harness), &run, &project.workspace.root)
            .with_context(|| format!("cannot plan {}", binary.target.id())),
        None => Ok(Machine::new(Stack::Unprobed)),
    });
    RunFolder::of(&run)?.iter().for_each(RunFolder::remove);
    let machines = machines.into_iter().collect::<Result<_>>()?;
    Ok(Here { machines, expect: settings.expect.clone(), lane, recheck: settings.recheck })
}

/// Lists the binary as a run would, which leaves a record of the machine that it found.
fn ask(
    build: &Build,
    (binary, harness): (&Binary, Harness),
    run: &RunId,
    root: &Path,
) -> Result<Machine> {
    let (output, started) = (scratch()?, build.behind_runner(binary));
    let mut command = match harness {
        Harness::Foreign => build.wrapped_command(&started)?,
        Harness::Gpugate | Harness::DropIn => build.command(&started),
    };
    command.args(["--list", "--format", "terse"]).envs(run.variables());
    command.env("NEXTEST_WORKSPACE_ROOT", root).env("NEXTEST_BINARY_ID", &*started.binary.0);
    // No test follows, so there is no call for warm workers.
    command.env(variable::ISOLATION, "process").env(variable::OUTPUT, output.path());
    command.env_remove(variable::INSIDE_TEST).env_remove(variable::RUNNER);
    capture(command)?;
    let runs = records::read_file(&RecordFile::path(output.path(), run))?;
    runs.into_iter().find_map(|run| run.machine).context("it recorded no machine")
}
