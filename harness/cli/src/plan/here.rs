//! This machine, as each test binary would find it in a run.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use gpugate_capabilities::{Condition, Fact, Machine, Stack, probe};
use gpugate_exec::sys::Process;
use gpugate_exec::{RecordFile, RunFolder, RunId, variable};
use gpugate_rules::{Harness, Lane, Manifest};
use tempfile::TempDir;

use crate::inventory::{Binary, Build};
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

/// A binary whose tests are to be planned.
pub struct Want<'a> {
    pub binary: &'a Binary,
    pub manifest: &'a Manifest,
    pub facts: BTreeSet<Fact>,
}

pub fn read(project: &Project, build: &Build, wants: &[Option<Want<'_>>]) -> Result<Here> {
    let settings = &project.settings;
    let lane = settings.lane.as_deref().map(|name| project.workspace.lane(name)).transpose()?;
    let run = RunId { owner: Some(Process::current()), ..RunId::unique() };
    let read = |want: &Option<Want<'_>>| match want {
        Some(want) if want.manifest.harness == Harness::Gpugate => {
            let machine = ask(build, want.binary, &run, &project.workspace.root);
            machine.with_context(|| format!("cannot plan {}", want.manifest.binary))
        }
        _ => Ok(Machine::new(Stack::Unprobed)),
    };
    let machines = parallel::map("Probing for test binaries", wants, read);
    RunFolder::of(&run)?.iter().for_each(RunFolder::remove);
    let mut machines = machines.into_iter().collect::<Result<Vec<_>>>()?;

    let mut shared = None;
    for (want, machine) in wants.iter().zip(&mut machines) {
        if let Some(want) = want.as_ref().filter(|want| want.manifest.harness == Harness::Foreign) {
            let probe = shared.get_or_insert_with(|| probe::run(settings.probe_timeout));
            probe::read_facts(
                probe,
                &Vec::from_iter(want.facts.iter().cloned()),
                settings.probe_timeout,
            );
            machine.clone_from(&probe.machine);
        }
    }
    Ok(Here { machines, expect: settings.expect.clone(), lane, recheck: settings.recheck })
}

/// Lists the binary as nextest would, which leaves a record of the machine that it found.
fn ask(build: &Build, binary: &Binary, run: &RunId, root: &Path) -> Result<Machine> {
    let output = TempDir::with_prefix("gpugate-").context("cannot make a temporary folder")?;
    let mut command = build.command(&build.behind_runner(binary));
    command.args(["--list", "--format", "terse"]).env(variable::RUN, &run.id);
    command.env("NEXTEST_WORKSPACE_ROOT", root).env("NEXTEST_BINARY_ID", &*binary.target.id().0);
    // No test follows, so there is no call for warm workers.
    command.env(variable::ISOLATION, "process").env(variable::OUTPUT, output.path());
    crate::process::capture(command.env_remove(variable::INSIDE_TEST))?;
    let runs = records::read_file(&RecordFile::path(output.path(), run))?;
    runs.into_iter().find_map(|run| run.machine).context("it recorded no machine")
}
