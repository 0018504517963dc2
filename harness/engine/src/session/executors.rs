//! Chooses the executor for each test of a whole libtest run, as `cargo test` asks for.

use std::path::Path;
use std::sync::Arc;

use gpugate_rules::{Plan, ProblemRecord};

use super::binary::Executors;
use crate::error::Result;
use crate::execution::{Executor, ForeignKind, LibtestBatch, Subprocess};
use crate::libtest::LibtestArgs;
use crate::planning::{Nesting, PlannedSuite, PlannedTest, Suite};
use crate::pool::{BinaryPool, Dispatcher, Launch, SharedProcess};
use crate::protocol::Reuse;
use crate::sys::{self, Outputs};

/// Workers that this process supervises itself.
pub(super) fn local_pool(
    program: &Path,
    suite: &Suite,
    reuse: Reuse,
    outputs: Outputs,
) -> Result<Arc<dyn Executor>> {
    sys::suspend_children_with_this_process();
    Ok(Arc::new(BinaryPool::new(Dispatcher::start()?, launch(program, suite, reuse, outputs))))
}

fn launch(program: &Path, suite: &Suite, reuse: Reuse, outputs: Outputs) -> Launch {
    Launch { suite: suite.clone(), program: program.to_owned(), surroundings: None, outputs, reuse }
}

pub(super) struct RunExecutors {
    usual: Arc<dyn Executor>,
    /// Where unmarked tests share a process, as they would without gpugate.
    unmarked: Option<Arc<dyn Executor>>,
    /// Where `isolated` tests go, if the usual executor cannot give them a process.
    isolated: Option<Arc<dyn Executor>>,
}

impl RunExecutors {
    pub fn new(
        executors: Executors<'_>,
        program: &Path,
        PlannedSuite { suite, tests }: &PlannedSuite,
        args: &LibtestArgs,
    ) -> Result<Self> {
        let captures = !args.mimic.nocapture;
        let outputs = if captures { Outputs::Merged } else { Outputs::Separate };
        Ok(match executors {
            Executors::Workers(reuse, _) => {
                let usual = local_pool(program, suite, reuse, outputs)?;
                // Relayed output goes to every test that is running, and must be shown only once.
                let outputs = if captures { outputs } else { Outputs::NotRelayed };
                let launch = launch(program, suite, Reuse::Concurrent, outputs);
                let shared = Arc::new(SharedProcess::new(launch, usual.clone()));
                Self { usual, unmarked: Some(shared), isolated: None }
            }
            // Only libtest is known to take a list of names.
            Executors::Subprocesses(binary) if !matches!(binary.kind, ForeignKind::Libtest) => {
                Self {
                    usual: Arc::new(Subprocess::new(binary, tests)),
                    unmarked: None,
                    isolated: None,
                }
            }
            Executors::Subprocesses(binary) => {
                let (mut names, mut others) = (Vec::new(), Vec::new());
                for test in tests {
                    let list =
                        if test.is_unmarked && args.runs(test) { &mut names } else { &mut others };
                    list.push(test.name.clone());
                }
                let each = || Subprocess::new(binary, tests);
                let batch = Arc::new(LibtestBatch::new(each(), names, others, &args.mimic));
                Self { usual: Arc::new(each()), unmarked: Some(batch), isolated: None }
            }
            Executors::ThisProcess(make, nesting) => {
                let usual = make(suite);
                let is_shared = nesting == Nesting::TopLevel && args.only_test().is_none();
                let pool = is_shared.then(|| local_pool(program, suite, Reuse::Never, outputs));
                Self { usual, unmarked: None, isolated: pool.transpose()? }
            }
        })
    }

    pub fn of(&self, test: &PlannedTest) -> &dyn Executor {
        let special = match &test.plan {
            Plan::Run(plan) if plan.isolated => &self.isolated,
            _ if test.is_unmarked => &self.unmarked,
            _ => &None,
        };
        &**special.as_ref().unwrap_or(&self.usual)
    }

    /// Ends the processes that tests have shared, and returns what went wrong with any of them.
    pub fn finish(&self) -> Vec<ProblemRecord> {
        self.unmarked.iter().chain([&self.usual]).flat_map(|executor| executor.finish()).collect()
    }
}
