//! One invocation of a test binary: a listing, one test for nextest, or a whole libtest run.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use gpugate_engine::{Ledger, Result, RunFolder, RunId, digest, runtime_folder};
use gpugate_rules::{Judgement, Manifest};

use super::args::Args;
use super::in_process::InProcess;
use super::trials;
use crate::conduct::{Conductor, Execution, Order, Venue};
use crate::console::{Console, Terminal};
use crate::foreign::Foreign;
use crate::keeper;
use crate::pool::Pool;
use crate::suite::{self, Header, PlanFile, Row, Source, Stamp, Suite, Survey};

/// Where bodies run.
pub(super) enum Place {
    Workers {
        are_warm: bool,
    },
    /// In this process. It is nested if a body started it, whose lease then covers it.
    Here {
        is_nested: bool,
    },
    /// In processes of a binary that knows nothing of gpugate.
    Foreign(Foreign),
}

/// A [`Place`], made ready.
enum Site {
    Workers(Arc<Pool>),
    /// With somewhere else for isolated tests, if other tests share this process.
    Here(InProcess, Option<Arc<Pool>>),
    Foreign(Foreign, Ledger, bool),
}

impl Venue for Site {
    fn execute(&self, order: &Order<'_>, console: &mut dyn Console) -> Execution {
        match self {
            Self::Workers(pool) => pool.execute(order, console),
            Self::Here(_, Some(elsewhere)) if order.run.isolated => {
                elsewhere.execute(order, console)
            }
            Self::Here(here, _) => here.execute(order, console),
            Self::Foreign(binary, ledger, merge) => binary.execute(ledger, *merge, order, console),
        }
    }
}

pub(super) struct Session<'a> {
    source: &'a dyn Source,
    args: Args,
    place: Place,
    run: RunId,
    folder: Option<RunFolder>,
}

impl<'a> Session<'a> {
    pub fn new(source: &'a dyn Source, args: Args, place: Place) -> Result<Self> {
        let is_nested = matches!(place, Place::Here { is_nested: true });
        let run = if is_nested { RunId::unique() } else { RunId::current() };
        Ok(Self { source, args, place, folder: RunFolder::of(&run)?, run })
    }

    pub fn run(self) -> Result<ExitCode> {
        let under_nextest =
            ["NEXTEST", "NEXTEST_RUN_ID"].iter().any(|v| std::env::var_os(v).is_some());
        match self.args.only_test() {
            _ if self.args.mimic.list => self.list(),
            Some(name) if under_nextest || self.is_nested() => {
                let judgement = self.run_one(name)?;
                Ok(trials::tell_one(&self.args, name, judgement))
            }
            _ => self.run_all(),
        }
    }

    fn is_nested(&self) -> bool {
        matches!(self.place, Place::Here { is_nested: true })
    }

    fn prepare(&self, manifest: &Manifest) -> Result<Suite> {
        // A listing belongs to a run only under nextest, which lists before it runs.
        let (is_nested, folder) = (self.is_nested(), self.folder.as_ref());
        let keeps_records = !is_nested && (folder.is_some() || !self.args.mimic.list);
        let survey = Survey { run: &self.run, folder, keeps_records, is_nested };
        suite::prepare(self.source, manifest, &survey)
    }

    /// The file of this binary's plans. It is made once for each run, unless the binary or a
    /// setting changes, as a setup script may have them do.
    fn plan_file(&self, folder: &RunFolder) -> Result<PathBuf> {
        let key = (
            Stamp::of(self.source.program())?,
            gpugate_engine::Settings::raw(),
            suite::visibility(),
        );
        let name = format!("plan-{:x}", digest(key));
        let path = folder.path.join(&name);
        if !path.exists() {
            let _lock = folder.lock(&name)?;
            if !path.exists() {
                PlanFile::write(&path, &self.prepare(&self.source.manifest()?)?)?;
            }
        }
        Ok(path)
    }

    fn list(&self) -> Result<ExitCode> {
        let listing = match &self.folder {
            Some(folder) => {
                if let Place::Workers { are_warm: true } = self.place {
                    // It starts while the probe runs, and clears the run folder away at the end.
                    keeper::summon(folder, self.source.program())?;
                }
                PlanFile::open(&self.plan_file(folder)?)?.listing()?
            }
            None => self.prepare(&self.source.manifest()?)?.rows.iter().map(Row::listed).collect(),
        };
        Ok(trials::list(&self.args, listing))
    }

    fn run_one(&self, name: &str) -> Result<Judgement> {
        let (header, row) = match &self.folder {
            Some(folder) => {
                let path = self.plan_file(folder)?;
                if let Place::Workers { are_warm: true } = self.place {
                    return keeper::ask(
                        folder,
                        (self.source.program(), &path),
                        name,
                        self.args.asked(),
                    );
                }
                let plans = PlanFile::open(&path)?;
                (plans.header()?, plans.row(name)?)
            }
            None => {
                let Suite { header, rows } = self.prepare(&self.source.manifest()?)?;
                (header, rows.into_iter().find(|row| row.name == name))
            }
        };
        let site = self.site(&header, false, false)?;
        let mut console = Terminal { captured: None, owner: self.run.owner };
        let conductor = Conductor::new(header)?;
        Ok(conductor.conduct_named(name, row.as_ref(), self.args.asked(), &site, &mut console))
    }

    fn run_all(mut self) -> Result<ExitCode> {
        let manifest = self.source.manifest()?;
        // `cargo test NAME` starts every binary, and one that has no such test needs no probe.
        if self.folder.is_none()
            && self.args.has_filters()
            && !manifest.tests.iter().any(|test| self.args.selects(&test.name, true))
        {
            return Ok(trials::run_none(&self.args, manifest.tests.len()));
        }
        let Suite { mut header, rows } = self.prepare(&manifest)?;
        header.gpu_tests =
            rows.iter().filter(|r| r.takes_device() && self.args.runs(r)).count() as u32;
        header.is_count_exact = true;
        if let Place::Here { .. } = self.place {
            // The running test is the whole process's, and its output cannot be told apart.
            (self.args.mimic.test_threads, self.args.mimic.nocapture) = (Some(1), true);
        }
        let are_warm = matches!(self.place, Place::Workers { are_warm: true });
        let site = Arc::new(self.site(&header, are_warm, !self.args.mimic.nocapture)?);
        let (conductor, venue, owner) = (Conductor::new(header)?, site.clone(), self.run.owner);
        let (asked, captures) = (self.args.asked(), !self.args.mimic.nocapture);
        let code = trials::run(&self.args, rows, move |row| {
            let mut console = Terminal { captured: captures.then(Vec::new), owner };
            let judgement = conductor.conduct(row, asked, &*venue, &mut console);
            (judgement, console.captured.unwrap_or_default())
        });
        if let Site::Workers(pool) = &*site {
            pool.close();
        }
        Ok(code)
    }

    fn site(&self, header: &Header, are_warm: bool, merge: bool) -> Result<Site> {
        let ledger = || Ledger::open(&runtime_folder()?);
        let workers = || Pool::local(self.source.program(), merge, are_warm);
        Ok(match &self.place {
            Place::Workers { .. } => Site::Workers(workers()?),
            Place::Here { is_nested: true } => Site::Here(InProcess::new(header, None), None),
            Place::Here { is_nested: false } => {
                let elsewhere = self.args.only_test().is_none().then(workers).transpose()?;
                Site::Here(InProcess::new(header, Some(ledger()?)), elsewhere)
            }
            Place::Foreign(binary) => Site::Foreign(binary.clone(), ledger()?, merge),
        })
    }
}
