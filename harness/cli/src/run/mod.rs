//! `gpugate run`: runs the tests as one sealed run, and sums it up.

mod cargo_test;
mod nextest;
mod options;
mod record;
mod refusals;
mod review;
mod stage;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cargo_test::CargoTest;
use gpugate_engine::{RunFolder, RunId, lists};
use gpugate_rules::{Lane, Planned, Record, SealRecord};
use nextest::Nextest;
use nextest_metadata::NextestExitCode;
pub use options::RunArgs;
use record::OpenRun;
use review::EndedRun;
use stage::{RunVariables, Selection, Stage, TestRunner};

use crate::arguments::{Arguments, OptionRole};
use crate::exit::Exit;
use crate::inventory::{self, Extras, cargo};
use crate::lane::{BrokenStack, LaneSaver};
use crate::project::Project;
use crate::records::{self, RunRecords};
use crate::{output, process, report};

pub fn run(args: RunArgs, manifest_path: Option<&Path>) -> Result<Exit> {
    let arguments = Arguments::parse(args.for_nextest());
    let named = arguments.as_ref().ok().and_then(Arguments::manifest_path);
    let manifest_path = named.as_deref().or(manifest_path);
    let prepared = arguments.and_then(|it| RunCommand::prepare(&args, it, manifest_path));
    let (command, fallback) =
        prepared.inspect_err(|error| record::refusal(manifest_path, args.lane_name(), error))?;

    let RunCommand { arguments, record, .. } = &command;
    let mut seal = record::blank_seal();
    seal.filtered = arguments.is_filtered();
    let reviewed = command.test_and_review(fallback, &mut seal);
    if let Err(error) = &reviewed {
        record::blame(&mut seal, error);
    }
    let exit = Exit::Code(seal.exit as u8);
    record.seal(seal.clone())?;
    match reviewed {
        Err(error) => output::error(&error),
        Ok(mut run) => {
            run.add(Record::Seal(seal));
            // nextest's machine-readable output has stdout to itself.
            match arguments.prints_for_programs() {
                true => report::summarize(&mut output::stderr(), &run)?,
                false => report::summarize(&mut output::stdout(), &run)?,
            }
        }
    }
    Ok(exit)
}

struct RunCommand {
    /// Its settings have the options applied.
    project: Project,
    arguments: Arguments,
    extras: Extras,
    lane: Option<Lane>,
    saver: Option<LaneSaver>,
    record: OpenRun,
}

impl RunCommand {
    /// Refuses all that can be refused before anything builds, and then starts the run's record.
    /// It also gives the way to run the tests where nextest is missing.
    fn prepare(
        args: &RunArgs,
        arguments: Arguments,
        manifest_path: Option<&Path>,
    ) -> Result<(Self, Option<CargoTest>)> {
        let mut project = Project::find(manifest_path)?;
        project.require_package()?;
        args.apply_to(&mut project.settings);
        let (workspace, shard) = (&project.workspace, arguments.shard()?);
        let lane = project.settings.lane.as_deref().map(|name| workspace.lane_for_run(name));
        let lane = lane.transpose()?;
        let saver = args.save_lane.as_deref().map(|name| {
            ensure!(
                arguments.is_whole() && shard.is_none(),
                "--save-lane needs a run of every test: drop the filters, the targets and the partition"
            );
            LaneSaver::prepare(name, args.allow_no_gpu_tests, &project)
        });
        let saver = saver.transpose()?;
        let has_nextest = arguments.has(OptionRole::Archive) || inventory::nextest::is_installed();
        let fallback = (!has_nextest).then(|| CargoTest::new(&arguments)).transpose()?;
        lists::load(workspace)?;

        // Saving a lane again must not quietly drop its check of which tests work.
        let earlier = saver.as_ref().and_then(LaneSaver::earlier);
        project.settings.activity |= lane.as_ref().or(earlier).is_some_and(Lane::watches_activity);
        let lane_name = args.lane_name().or(project.settings.lane.clone());
        process::outlive_interruptions()?;
        let record = OpenRun::start(workspace, RunId::owned_here(), lane_name, shard)?;
        Ok((Self { project, arguments, extras: args.extras(), lane, saver, record }, fallback))
    }

    /// Runs the tests, looks for what fails a run whatever its runner says, and saves the lane if
    /// nothing does.
    fn test_and_review(
        &self,
        fallback: Option<CargoTest>,
        seal: &mut SealRecord,
    ) -> Result<RunRecords> {
        let (project, arguments) = (&self.project, &self.arguments);
        let folder = RunFolder::of(&self.record.id)?;
        let variables = options::variables(project, &self.record.id);
        let tested = self.test(fallback, folder.as_ref(), variables, seal).and_then(|stage| {
            folder.iter().try_for_each(gpugate_engine::finish_run)?;
            Ok(stage)
        });
        folder.iter().for_each(RunFolder::remove);
        let (stage, mut run) = (tested?, self.read()?);

        let review = EndedRun {
            project,
            arguments,
            extras: &self.extras,
            lane: self.lane.as_ref(),
            stage: &stage,
            run: &run,
        };
        let built = review.built_suite(seal);
        review.check(&built, seal);
        run.add(Record::Seal(seal.clone()));
        if seal.exit == 0 && !report::is_green(&run) {
            seal.exit = 1;
        }
        let prober = stage.build.prober(project.settings.probe_timeout);
        match self
            .saver
            .as_ref()
            .map(|it| (seal.exit == 0).then(|| it.save(project, &prober, &built, &run)))
        {
            None => {}
            Some(None) => output::note("the lane is not saved, as the run is not green"),
            Some(Some(Ok(path))) => output::note(&format!("saved the lane as {}", path.display())),
            Some(Some(Err(error))) => {
                seal.complaints.push(format!("the lane is not saved: {error:#}"));
                seal.exit = if error.is::<BrokenStack>() { 3 } else { 1 };
            }
        }
        Ok(run)
    }

    /// Builds, selects and runs the tests.
    fn test(
        &self,
        fallback: Option<CargoTest>,
        folder: Option<&RunFolder>,
        variables: RunVariables,
        seal: &mut SealRecord,
    ) -> Result<Stage> {
        let (project, arguments) = (&self.project, &self.arguments);
        if let Some(cargo_test) = fallback {
            output::note("cargo-nextest is not on the PATH, so the tests run under `cargo test`");
            let mut build = cargo::build(project, arguments)?;
            self.extras.add_to(&mut build, project)?;
            let stage = Stage::new(build, TestRunner::CargoTest, folder, variables)?;
            let selection = cargo_test.select(&stage)?;
            let is_empty = !self.accounts_for_something(&selection)?;
            execute(cargo_test.run(project, &stage)?, &stage, selection, seal)?;
            if is_empty && seal.exit == 0 && self.read()?.tests().all(|t| t.2.results.is_empty()) {
                seal.exit = NextestExitCode::NO_TESTS_RUN;
            }
            return Ok(stage);
        }
        let (build, reuse) = inventory::nextest::build(project, arguments, &self.extras)?;
        let stage = Stage::new(build, TestRunner::Nextest, folder, variables)?;
        let nextest = Nextest::new(&stage, arguments, reuse)?;
        let selection = nextest.select()?;
        let mut command = nextest.run(self.accounts_for_something(&selection)?);
        refusals::quieten(&mut command, &selection, &self.read()?);
        execute(vec![command], &stage, selection, seal)?;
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

    fn read(&self) -> Result<RunRecords> {
        records::read_file(&self.record.path)?.pop().context("the run's records are gone")
    }
}

fn execute(
    commands: Vec<Command>,
    stage: &Stage,
    mut selection: Selection,
    seal: &mut SealRecord,
) -> Result<()> {
    selection.tests.retain(|binary, _| stage.gated.contains(binary));
    (seal.filtered, seal.selected) = (selection.is_filtered, Some(selection.tests));
    for command in commands {
        seal.exit = seal.exit.max(process::exit_code(process::wait_for(command)?).into());
    }
    Ok(())
}
