//! Plans a binary's tests, and lists them or runs them.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

use gpugate_rules::{Judgement, Manifest, Plan, RunPlan};

use super::binary::{Executors, TestBinary};
use super::client::{is_under_nextest, plan_store, stays_here};
use super::executors::{RunExecutors, local_pool};
use crate::console::{Terminal, print};
use crate::error::{Error, Result};
use crate::execution::{Executor, Subprocess, TestCall, TestDriver, unlisted_manifest};
use crate::libtest::{LibtestArgs, report};
use crate::planning::{self, Nesting, PlanStore, PlannedSuite, PlannedTest, Planning};
use crate::protocol::{Reuse, Variables};
use crate::run::{RunFolder, RunId};
use crate::sys::{Outputs, Stream};
use crate::{execution, keeper, logging, variable};

/// libtest's exit code for any failure.
pub const FAILURE: u8 = 101;

/// Does what libtest's `arguments` ask of `binary`, and returns the code to exit with.
pub fn run_test_binary(
    binary: &dyn TestBinary,
    arguments: impl IntoIterator<Item = OsString>,
    executors: Executors<'_>,
) -> ExitCode {
    or_failure(|| {
        let args =
            LibtestArgs::parse(arguments).map_err(|error| Error::Input(error.to_string()))?;
        let nesting = match executors {
            Executors::ThisProcess(_, nesting) => nesting,
            _ => Nesting::TopLevel,
        };
        let run = if nesting == Nesting::TopLevel { RunId::current() } else { RunId::unique() };
        // A process that runs bodies leaves the global subscriber to them.
        let _logging = match executors {
            Executors::ThisProcess(..) => logging::install_on_this_thread(run.owner)?,
            _ => logging::install_for(run.owner).map(|()| None)?,
        };
        Session { binary, args, executors, nesting, folder: RunFolder::of(&run)?, run }.run()
    })
}

/// The code that `run` returns, or else libtest's failure code once the error has been shown.
pub fn or_failure(run: impl FnOnce() -> Result<ExitCode>) -> ExitCode {
    run().unwrap_or_else(|error| {
        print(Stream::Err, format!("error: {error}\n").as_bytes());
        ExitCode::from(FAILURE)
    })
}

struct Session<'a> {
    binary: &'a dyn TestBinary,
    args: LibtestArgs,
    executors: Executors<'a>,
    nesting: Nesting,
    run: RunId,
    folder: Option<RunFolder>,
}

impl Session<'_> {
    fn run(self) -> Result<ExitCode> {
        match self.args.only_test() {
            _ if self.args.mimic.list => self.list(),
            Some(name) if is_under_nextest() || self.nesting == Nesting::InsideTest => {
                Ok(report::one_test(&self.args, name, self.run_one(name)?))
            }
            _ => self.run_all(),
        }
    }

    fn uses_keeper(&self) -> bool {
        matches!(self.executors, Executors::Workers(Reuse::Warm, _))
    }

    /// Plans the tests that the binary has `listed`. If it crashed instead, that is an error unless
    /// an entry skips all its tests here.
    fn plan(&self, listed: Result<Manifest>) -> Result<PlannedSuite> {
        let Err(Error::ListingFailed { binary, .. }) = &listed else {
            return self.plan_tests(&listed?);
        };
        let planned = self.plan_tests(&unlisted_manifest(binary))?;
        match &planned.tests[0].plan {
            Plan::Skip(_) | Plan::Run(RunPlan { recheck: Some(_), .. }) => Ok(planned),
            _ => listed.map(|_| planned),
        }
    }

    fn plan_tests(&self, manifest: &Manifest) -> Result<PlannedSuite> {
        let folder = self.folder.as_ref();
        // A listing belongs to a run only under nextest, which lists before it runs.
        let is_in_run = folder.is_some() || !self.args.mimic.list;
        let planning = Planning {
            program: self.binary.program(),
            package_folder: &self.binary.package_folder(),
            manifest,
            nesting: self.nesting,
            recorded_in: (is_in_run && self.nesting == Nesting::TopLevel).then_some(&self.run),
            folder,
        };
        let planned = planning::prepare(&planning, |suite, machine, needed, limit| {
            let pool = local_pool(self.binary.program(), suite, Reuse::Never, Outputs::Merged)?;
            let defined = self.binary.custom_facts();
            execution::read_custom_facts(
                (suite, &*pool),
                &defined,
                (machine, needed),
                folder,
                limit,
            )
        })?;
        if planned.suite.sanitizer.is_some() && matches!(self.executors, Executors::ThisProcess(..))
        {
            let name = variable::SANITIZER;
            return Err(Error::Input(format!(
                "{name} needs bodies to run in workers: unset it, or leave the debugger and {}=none out",
                variable::ISOLATION
            )));
        }
        Ok(planned)
    }

    /// This binary's plans, which the first process of the run to ask for them makes.
    fn stored_plans(&self, folder: &RunFolder) -> Result<PlanStore> {
        let store = plan_store(folder, self.binary.program())?;
        if !store.folder.exists() {
            let _lock =
                folder.lock(&store.folder.file_name().unwrap_or_default().to_string_lossy())?;
            if !store.folder.exists() {
                store.write(&self.plan(self.binary.manifest())?)?;
            }
        }
        Ok(store)
    }

    fn list(&self) -> Result<ExitCode> {
        let listing = match &self.folder {
            Some(folder) => {
                if self.uses_keeper() {
                    // It starts while the probe runs, and clears the run folder away at the end.
                    keeper::connect(folder, self.binary.program())?;
                }
                self.stored_plans(folder)?.listing()?
            }
            None => {
                self.plan(self.binary.manifest())?.tests.iter().map(PlannedTest::listed).collect()
            }
        };
        Ok(report::list(&self.args, listing))
    }

    fn run_one(&self, name: &str) -> Result<Judgement> {
        let (program, invocation) = (self.binary.program(), self.args.invocation());
        let (suite, test) = match &self.folder {
            Some(folder) => {
                let plans = self.stored_plans(folder)?;
                let test = plans.test(name)?;
                if self.uses_keeper() && !test.as_ref().is_some_and(stays_here) {
                    return keeper::ask(folder, &plans, program, name, invocation);
                }
                (plans.suite()?, test)
            }
            None => {
                let PlannedSuite { suite, tests } = self.plan(self.binary.manifest())?;
                (suite, tests.into_iter().find(|test| test.name == name))
            }
        };
        let Some(test) = &test else { return Ok(TestDriver::no_such_test(name)) };
        let executor: Arc<dyn Executor> = match self.executors {
            Executors::Workers(_, make) if stays_here(test) => make(&suite),
            Executors::Workers(..) => local_pool(program, &suite, Reuse::Never, Outputs::Separate)?,
            Executors::ThisProcess(make, _) => make(&suite),
            Executors::Subprocesses(binary) => {
                Arc::new(Subprocess::new(binary, std::slice::from_ref(test)))
            }
        };
        let mut console = Terminal { captured: None, owner: self.run.owner };
        let call = TestCall { test, invocation, variables: &Variables::default() };
        let driver = TestDriver::new(suite)?;
        let judgement = driver.run(call, &*executor, &mut console);
        Ok(driver.standing_in(call, judgement, &driver.take_problems()))
    }

    fn run_all(mut self) -> Result<ExitCode> {
        let listed = self.binary.manifest();
        // `cargo test NAME` starts every binary, and one that has no such test needs no probe.
        if let Ok(manifest) = &listed
            && self.folder.is_none()
            && self.args.has_filters()
            && !manifest.tests.iter().any(|test| self.args.selects(&test.name, true))
        {
            return Ok(report::no_tests(&self.args, manifest.tests.len()));
        }
        let mut planned = self.plan(listed)?;
        planned.suite.count(planned.tests.iter().filter(|test| self.args.runs(test)));
        // Under plain `cargo test` the run has no folder, so this binary keeps its locks in its own.
        let needs_folder = self.folder.is_none() && self.nesting == Nesting::TopLevel;
        let own_folder =
            needs_folder.then(|| RunFolder::of(&RunId::owned_here())).transpose()?.flatten();
        if let Some(folder) = &own_folder {
            planned.suite.lock_folder = Some(folder.path.clone());
        }
        if let Executors::ThisProcess(..) = self.executors {
            // The running test is the whole process's, and its output cannot be told apart.
            (self.args.mimic.test_threads, self.args.mimic.nocapture) = (Some(1), true);
        }
        let executors =
            RunExecutors::new(self.executors, self.binary.program(), &planned, &self.args)?;
        let (executors, driver) = (Arc::new(executors), Arc::new(TestDriver::new(planned.suite)?));
        let (invocation, captures) = (self.args.invocation(), !self.args.mimic.nocapture);
        let (owner, chosen, shared) = (self.run.owner, executors.clone(), driver.clone());
        let code = report::all_tests(&self.args, planned.tests, move |test| {
            let mut console = Terminal { captured: captures.then(Vec::new), owner };
            let call = TestCall { test, invocation, variables: &Variables::default() };
            let judgement = shared.run(call, chosen.of(test), &mut console);
            report::Finished { judgement, output: console.captured.unwrap_or_default() }
        });
        let problems = [executors.finish(), driver.take_problems()].concat();
        let problems = Vec::from_iter(problems.iter().map(ToString::to_string));
        own_folder.iter().for_each(RunFolder::remove);
        if problems.is_empty() { Ok(code) } else { Err(Error::Input(problems.join("\n"))) }
    }
}
