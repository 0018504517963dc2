//! One start of a test binary: a listing, one test for nextest, or a whole libtest run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use gpugate_rules::{Judgement, Manifest, Plan};

use crate::console::{Terminal, print};
use crate::error::{Error, Result};
use crate::execution::{CustomFact, Executor, LibtestBinary, Subprocess, TestDriver};
use crate::files::digest;
use crate::libtest::{LibtestArgs, report};
use crate::planning::{self, Nesting, PlanStore, PlannedSuite, PlannedTest, Planning, Suite};
use crate::pool::{BinaryPool, Dispatcher, Launch};
use crate::project::Settings;
use crate::protocol::{BuildStamp, Reuse, Variables};
use crate::run::{RunFolder, RunId};
use crate::sys::{self, Outputs, Stream};
use crate::{execution, keeper, logging};

/// libtest's exit code for any failure.
pub const FAILURE: u8 = 101;

/// A test binary, as the engine sees it.
pub trait TestBinary {
    /// Its file.
    fn program(&self) -> &Path;
    /// The folder of its package.
    fn package_folder(&self) -> PathBuf;
    /// Its tests.
    fn manifest(&self) -> Result<Manifest>;
    /// Its `#[gpugate::fact]` functions.
    fn custom_facts(&self) -> Vec<CustomFact> {
        Vec::new()
    }
}

/// Which executor runs a binary's bodies.
#[derive(Clone, Copy)]
pub enum Executors<'a> {
    /// Workers of the binary.
    Workers(Reuse),
    /// This process, through the executor that the function makes.
    ThisProcess(fn(&Suite) -> Arc<dyn Executor>, Nesting),
    /// A process of this binary for each test.
    Subprocesses(&'a LibtestBinary),
}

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
        let under_nextest =
            ["NEXTEST", "NEXTEST_RUN_ID"].iter().any(|name| std::env::var_os(name).is_some());
        match self.args.only_test() {
            _ if self.args.mimic.list => self.list(),
            Some(name) if under_nextest || self.nesting == Nesting::InsideTest => {
                Ok(report::one_test(&self.args, name, self.run_one(name)?))
            }
            _ => self.run_all(),
        }
    }

    fn uses_keeper(&self) -> bool {
        matches!(self.executors, Executors::Workers(Reuse::Warm))
    }

    fn plan(&self, manifest: &Manifest) -> Result<PlannedSuite> {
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
        planning::prepare(&planning, |suite, machine, needed, limit| {
            let pool = self.pool(suite, Reuse::Never, Outputs::Merged)?;
            let defined = self.binary.custom_facts();
            execution::read_custom_facts(
                (suite, &*pool),
                &defined,
                (machine, needed),
                folder,
                limit,
            )
        })
    }

    /// This binary's plans. They are made once for each run, unless the binary or a setting
    /// changes, as a setup script may have them do.
    fn stored_plans(&self, folder: &RunFolder) -> Result<PlanStore> {
        let key = (BuildStamp::of(self.binary.program())?, Settings::raw(), planning::visibility());
        let name = format!("plan-{:x}", digest(key));
        let store = PlanStore { folder: folder.path.join(&name) };
        if !store.folder.exists() {
            let _lock = folder.lock(&name)?;
            if !store.folder.exists() {
                store.write(&self.plan(&self.binary.manifest()?)?)?;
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
                self.plan(&self.binary.manifest()?)?.tests.iter().map(PlannedTest::listed).collect()
            }
        };
        Ok(report::list(&self.args, listing))
    }

    fn run_one(&self, name: &str) -> Result<Judgement> {
        let invocation = self.args.invocation();
        let (suite, test) = match &self.folder {
            Some(folder) => {
                let plans = self.stored_plans(folder)?;
                if self.uses_keeper() {
                    return keeper::ask(folder, &plans, self.binary.program(), name, invocation);
                }
                (plans.suite()?, plans.test(name)?)
            }
            None => {
                let PlannedSuite { suite, tests } = self.plan(&self.binary.manifest()?)?;
                (suite, tests.into_iter().find(|test| test.name == name))
            }
        };
        let Some(test) = test else { return Ok(TestDriver::no_such_test(name)) };
        let executor: Arc<dyn Executor> = match self.executors {
            Executors::Workers(_) => self.pool(&suite, Reuse::Never, Outputs::Separate)?,
            Executors::ThisProcess(make, _) => make(&suite),
            Executors::Subprocesses(binary) => Arc::new(Subprocess::new(binary, Outputs::Separate)),
        };
        let mut console = Terminal { captured: None, owner: self.run.owner };
        let asked = (invocation, &Variables::default());
        Ok(TestDriver::new(suite)?.run(&test, asked, &*executor, &mut console))
    }

    fn run_all(mut self) -> Result<ExitCode> {
        let manifest = self.binary.manifest()?;
        // `cargo test NAME` starts every binary, and one that has no such test needs no probe.
        let is_selected = manifest.tests.iter().any(|test| self.args.selects(&test.name, true));
        if self.folder.is_none() && self.args.has_filters() && !is_selected {
            return Ok(report::no_tests(&self.args, manifest.tests.len()));
        }
        let PlannedSuite { mut suite, tests } = self.plan(&manifest)?;
        suite.count(tests.iter().filter(|test| self.args.runs(test)));
        if let Executors::ThisProcess(..) = self.executors {
            // The running test is the whole process's, and its output cannot be told apart.
            (self.args.mimic.test_threads, self.args.mimic.nocapture) = (Some(1), true);
        }
        let captures = !self.args.mimic.nocapture;
        let outputs = if captures { Outputs::Merged } else { Outputs::Separate };
        let (usual, isolated): (Arc<dyn Executor>, Option<Arc<BinaryPool>>) = match self.executors {
            Executors::Workers(reuse) => (self.pool(&suite, reuse, outputs)?, None),
            Executors::Subprocesses(binary) => (Arc::new(Subprocess::new(binary, outputs)), None),
            Executors::ThisProcess(make, nesting) => {
                let has_rivals = nesting == Nesting::TopLevel && self.args.only_test().is_none();
                let usual = make(&suite);
                (usual, has_rivals.then(|| self.pool(&suite, Reuse::Never, outputs)).transpose()?)
            }
        };
        let (driver, owner) = (TestDriver::new(suite)?, self.run.owner);
        let invocation = self.args.invocation();
        Ok(report::all_tests(&self.args, tests, move |test| {
            let executor: &dyn Executor = match (&test.plan, &isolated) {
                (Plan::Run(plan), Some(pool)) if plan.isolated => &**pool,
                _ => &*usual,
            };
            let mut console = Terminal { captured: captures.then(Vec::new), owner };
            let asked = (invocation, &Variables::default());
            let judgement = driver.run(test, asked, executor, &mut console);
            report::Finished { judgement, output: console.captured.unwrap_or_default() }
        }))
    }

    /// Workers that this process supervises itself.
    fn pool(&self, suite: &Suite, reuse: Reuse, outputs: Outputs) -> Result<Arc<BinaryPool>> {
        sys::suspend_children_with_this_process();
        let (suite, program) = (suite.clone(), self.binary.program().to_owned());
        let launch = Launch { suite, program, surroundings: None, outputs, reuse };
        Ok(Arc::new(BinaryPool::new(Dispatcher::start()?, launch)))
    }
}

impl TestBinary for LibtestBinary {
    fn program(&self) -> &Path {
        &self.program
    }

    fn package_folder(&self) -> PathBuf {
        self.package_folder.clone()
    }

    fn manifest(&self) -> Result<Manifest> {
        self.read_manifest(|| self.command())
    }
}
