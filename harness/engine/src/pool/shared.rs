//! The one process in which a drop-in binary's unmarked tests run at once under `cargo test`, as
//! they would under libtest.
//!
//! Only libtest can capture output thread by thread, so each test gets all that the process prints
//! while it runs.

use std::collections::HashMap;
use std::io::Write;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::SystemTime;

use gpugate_rules::{Outcome, ProblemRecord};

use super::launch::{Launch, WorkerKind};
use crate::console::{Console, Tail};
use crate::execution::{ExecRequest, Execution, Executor, Problems};
use crate::protocol::{FromWorker, Function, Reuse, TaskReport, ToWorker, Variables};
use crate::supervisor::{Stop, Supervisor};
use crate::sys::Stream;
use crate::wire;

pub(crate) struct SharedProcess {
    shared: Arc<Shared>,
    /// For a test whose process has died under it and others.
    alone: Arc<dyn Executor>,
}

struct Shared {
    launch: Launch,
    live: Mutex<Option<Live>>,
    problems: Problems,
}

struct Live {
    channel: Box<dyn Write + Send>,
    running: HashMap<Function, RunningTest>,
    is_exiting: bool,
    watcher: Option<JoinHandle<()>>,
}

struct RunningTest {
    name: String,
    updates: Sender<Update>,
}

/// If the channel closes first, the process has died and it is not known whose fault that was.
enum Update {
    Output(Stream, Vec<u8>),
    Finished(Box<TaskReport>),
    Crashed(Outcome),
}

impl SharedProcess {
    pub fn new(launch: Launch, alone: Arc<dyn Executor>) -> Self {
        let (live, problems) = Default::default();
        Self { shared: Arc::new(Shared { launch, live, problems }), alone }
    }

    fn start(&self, console: &mut dyn Console) -> Result<Live, Outcome> {
        let variables = &Variables::default();
        let kind = WorkerKind { reuse: Reuse::Concurrent, devices: &[], lease: None, variables };
        let mut process = self.shared.launch.start(kind, console)?.process;
        let channel = process.sender().map_err(|error| Outcome::NotRun(error.to_string()))?;
        let shared = self.shared.clone();
        let watcher = Some(std::thread::spawn(move || shared.watch(process)));
        Ok(Live { channel, running: HashMap::new(), is_exiting: false, watcher })
    }
}

impl Shared {
    fn live(&self) -> MutexGuard<'_, Option<Live>> {
        self.live.lock().expect("no holder panics")
    }

    /// Passes on what the process prints and reports, until it stops.
    fn watch(&self, mut process: Supervisor) {
        let mut console = self;
        let mut tail = Tail::new(&mut console);
        let stop = loop {
            match process.receive(None, &mut tail) {
                Ok(FromWorker::Finished(function, report)) => {
                    let test = self.live().as_mut().and_then(|live| live.running.remove(&function));
                    test.map(|test| test.updates.send(Update::Finished(Box::new(report))));
                }
                Ok(_) => {}
                Err(stop) => break stop,
            }
        };
        let Live { running, is_exiting, .. } =
            self.live().take().expect("only this thread ends it");
        if is_exiting && matches!(stop, Stop::Ended(status) if status.success()) {
            return;
        }
        let suite = &self.launch.suite;
        match &Vec::from_iter(running.into_values())[..] {
            [] => self.problems.add(
                suite,
                "the unmarked tests",
                &stop.outcome("outside any body", &tail),
            ),
            [test] => drop(test.updates.send(Update::Crashed(stop.outcome("in its body", &tail)))),
            tests => {
                let names = Vec::from_iter(tests.iter().map(|test| test.name.as_str())).join(", ");
                self.problems.add(suite, &names, &stop.outcome("in one of their bodies", &tail));
            }
        }
    }
}

impl Console for &Shared {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        for test in self.live().iter().flat_map(|live| live.running.values()) {
            test.updates.send(Update::Output(stream, bytes.to_vec())).ok();
        }
    }
}

impl Executor for SharedProcess {
    fn execute(
        &self,
        request: &ExecRequest<'_>,
        console: &mut dyn Console,
    ) -> Result<Execution, Outcome> {
        let (task, (updates, received)) = (request.task(0), channel());
        {
            let mut live = self.shared.live();
            let live = match &mut *live {
                Some(live) => live,
                none => none.insert(self.start(console)?),
            };
            live.running.insert(task.function, RunningTest { name: task.name.clone(), updates });
            // If the process has died, its watcher says how.
            wire::send(&mut live.channel, &ToWorker::Run(task), &[]).ok();
        }
        let began = SystemTime::now();
        for update in received {
            match update {
                Update::Output(stream, bytes) => console.output(stream, &bytes),
                Update::Finished(report) => return Ok(Execution::from(*report).since(began)),
                Update::Crashed(outcome) => return Ok(Execution::from(outcome).since(began)),
            }
        }
        self.alone.execute(&request.alone(), console)
    }

    fn finish(&self) -> Vec<ProblemRecord> {
        let watcher = self.shared.live().as_mut().and_then(|live| {
            live.is_exiting = true;
            wire::send(&mut live.channel, &ToWorker::Exit, &[]).ok();
            live.watcher.take()
        });
        if let Some(watcher) = watcher {
            watcher.join().expect("the watcher does not panic");
        }
        self.shared.problems.take()
    }
}
