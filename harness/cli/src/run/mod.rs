//! `gpugate run`: runs the tests as one sealed run, and sums it up.

mod arguments;
mod cargo_test;
mod dropped;
mod lane;
mod nextest;
mod options;
mod stage;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result};
use arguments::{Arguments, Role};
use cargo_test::CargoTest;
use gpugate_capabilities::FormatVersion;
use gpugate_engine::{RecordFile, RunFolder, RunId, lists};
use gpugate_rules::{Guards, Harness, Lane, Planned, Planner, Record, SealRecord, StartRecord};
use lane::{Reach, Saving};
use nextest::Nextest;
use nextest_metadata::NextestExitCode;
pub use options::Args;
use stage::{Selection, Stage, Variables};

use crate::exit::Exit;
use crate::inventory::{self, cargo};
use crate::process::{self, Failed};
use crate::project::Project;
use crate::records::{self, RunRecords};
use crate::{output, report};

pub fn run(args: Args, manifest_path: Option<&Path>) -> Result<Exit> {
    let arguments = Arguments::parse(args.for_nextest())?;
    let project = Project::find(arguments.manifest_path().as_deref().or(manifest_path))?;
    // All that can be refused is refused before anything builds.
    project.require_package()?;
    let lane = args.lane(&project).map(|name| project.workspace.lane(name)).transpose()?;
    let saving = args.save_lane.as_deref().map(|name| Saving::prepare(name, &project, &arguments));
    let saving = saving.transpose()?;
    let has_nextest = arguments.has(Role::Archive) || inventory::nextest::is_installed();
    let fallback = (!has_nextest).then(|| CargoTest::new(&arguments)).transpose()?;
    lists::load(&project.workspace)?;

    let id = RunId::owned_here();
    let folder = RunFolder::of(&id)?;
    let start = StartRecord {
        format: FormatVersion,
        run: id.id.clone(),
        time: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs()),
        lane: args.save_lane.clone().or(lane.as_ref().map(|lane| lane.name.clone())),
        shard: arguments.shard()?,
    };
    let path = RecordFile::path(&project.workspace.output(&project.settings), &id);
    let file = RecordFile::open(&path)?;
    process::outlive_interruptions()?;
    file.append([Record::Start(start)])?;

    let variables = args.variables(&project, &id);
    let job = Job { project, arguments, lane, path };
    let mut seal = SealRecord {
        filtered: job.arguments.is_filtered(),
        selected: None,
        exit: 0,
        complaints: Vec::new(),
    };
    let ended = job.test(fallback, folder.as_ref(), variables, &mut seal);
    let ended = ended.and_then(|stage| {
        folder.iter().try_for_each(gpugate_engine::finish_run)?;
        Ok(stage)
    });
    let ended = ended.and_then(|stage| job.review(&stage, saving, &mut seal));
    if let Err(error) = &ended {
        let failed = error.downcast_ref::<Failed>().map(|it| process::exit_code(it.status));
        seal.exit = process::interruption().or(failed).unwrap_or(2).into();
        seal.complaints.push(error.to_string());
    }
    let exit = Exit::Code(seal.exit as u8);
    file.append([Record::Seal(seal.clone())])?;
    folder.iter().for_each(RunFolder::remove);
    match ended {
        Err(error) => output::error(&error),
        Ok(mut run) => {
            run.add(Record::Seal(seal));
            // nextest's machine-readable output has stdout to itself.
            match job.arguments.values("message-format").any(|format| format != "human") {
                true => report::summarize(&mut output::stderr(), &run)?,
                false => report::summarize(&mut output::stdout(), &run)?,
            }
        }
    }
    Ok(exit)
}

struct Job {
    project: Project,
    arguments: Arguments,
    lane: Option<Lane>,
    /// The record file.
    path: PathBuf,
}

impl Job {
    /// Builds, selects and runs the tests.
    fn test(
        &self,
        fallback: Option<CargoTest>,
        folder: Option<&RunFolder>,
        variables: Variables,
        seal: &mut SealRecord,
    ) -> Result<Stage> {
        let (project, arguments) = (&self.project, &self.arguments);
        if let Some(cargo_test) = fallback {
            output::note("cargo-nextest is not on the PATH, so the tests run under `cargo test`");
            let triple = arguments.values("target").last();
            let stage =
                Stage::new(cargo::build(project, &cargo_test.build, triple)?, folder, variables)?;
            let selection = cargo_test.select(&stage)?;
            let is_empty = !self.accounts_for_something(&selection)?;
            execute(cargo_test.run(project, &stage), &stage, selection, seal)?;
            if is_empty && seal.exit == 0 && self.read()?.tests().all(|t| t.2.results.is_empty()) {
                seal.exit = NextestExitCode::NO_TESTS_RUN;
            }
            return Ok(stage);
        }
        let roles = [Role::Package, Role::Target, Role::Build, Role::Archive, Role::Everywhere];
        let (build, reuse) = match arguments.has(Role::Archive) {
            true => inventory::nextest::unpack(project, &arguments.words(&roles))?,
            false => inventory::nextest::build(project, &arguments.words(&roles))?,
        };
        let stage = Stage::new(build, folder, variables)?;
        let nextest = Nextest::new(&stage, arguments, reuse)?;
        let selection = nextest.select()?;
        execute(nextest.run(self.accounts_for_something(&selection)?), &stage, selection, seal)?;
        Ok(stage)
    }

    /// Whether it is fine if no test runs: gpugate skips some that were selected, or other
    /// shards have them.
    fn accounts_for_something(&self, selection: &Selection) -> Result<bool> {
        let is_skipped = |(binary, name, test): (_, &str, &records::TestRecords)| {
            matches!(test.plan, Some(Planned::Skip(_)))
                && selection.tests.get(binary).is_some_and(|names| names.contains(name))
        };
        Ok(selection.others_have_some || self.read()?.tests().any(is_skipped))
    }

    /// Looks for what fails a run whatever its runner says, and saves the lane if nothing does.
    fn review(
        &self,
        stage: &Stage,
        saving: Option<Saving>,
        seal: &mut SealRecord,
    ) -> Result<RunRecords> {
        let (project, arguments, mut run) = (&self.project, &self.arguments, self.read()?);
        let reach = Reach::of(project, arguments, stage, &run);
        if let Some(code) = process::interruption() {
            seal.complaints.push("the run was interrupted".to_owned());
            seal.exit = code.into();
        } else {
            if seal.exit == NextestExitCode::NO_TESTS_RUN {
                seal.complaints.push("no test was selected, or only ignored ones".to_owned());
            }
            let is_whole = arguments.is_whole();
            let lane = self.lane.as_ref().filter(|_| is_whole);
            seal.complaints.extend(lane.and_then(|lane| lane::losses(lane, &reach, &run)));
            if is_whole && seal.exit == 0 {
                seal.complaints.extend(self.unmet_expectation(&run));
            }
            seal.complaints.extend(dropped::complaints(project, arguments, stage, &run));
        }
        run.add(Record::Seal(seal.clone()));
        if seal.exit == 0 && !report::is_green(&run) {
            seal.exit = 1;
        }
        match saving.map(|it| (seal.exit == 0).then(|| it.save(project, &reach, &run))) {
            None => {}
            Some(None) => output::note("the lane is not saved, as the run is not green"),
            Some(Some(Ok(path))) => output::note(&format!("saved the lane as {}", path.display())),
            Some(Some(Err(error))) => {
                seal.complaints.push(format!("the lane is not saved: {error:#}"));
                seal.exit = if error.is::<lane::BrokenStack>() { 3 } else { 1 };
            }
        }
        Ok(run)
    }

    /// `GPUGATE_EXPECT` fails GPU tests, and so would say nothing of a build that has none.
    fn unmet_expectation(&self, run: &RunRecords) -> Option<String> {
        let (machine, names) = (run.machine.as_ref()?, &self.project.workspace.config.conditions);
        let guards = Guards { expect: self.project.settings.expect.as_ref(), lane: None };
        guards.unmet(&Planner { machine, names, harness: Harness::Gpugate })
    }

    fn read(&self) -> Result<RunRecords> {
        records::read_file(&self.path)?.pop().context("the run's records are gone")
    }
}

fn execute(
    runner: Command,
    stage: &Stage,
    mut selection: Selection,
    seal: &mut SealRecord,
) -> Result<()> {
    selection.tests.retain(|binary, _| stage.gated.contains(binary));
    (seal.filtered, seal.selected) = (selection.is_filtered, Some(selection.tests));
    seal.exit = process::exit_code(process::wait_for(runner)?).into();
    Ok(())
}
