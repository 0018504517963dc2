//! The executor that runs bodies in the calling process, where a debugger can stop in them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, SystemTime};

use gpugate_engine::protocol::StartFailure;
use gpugate_engine::sys::{self, Stream, Tracer};
use gpugate_engine::{
    Console, ExecRequest, Execution, Executor, Lease, Nesting, Stopwatch, Suite, print,
};
use gpugate_rules::Outcome;

use crate::device::LazyMachine;
use crate::leased::LeasedDevices;
use crate::{body, process_state};

/// The id of the process while it runs a body, or else 0. A fork of the body is free to exit.
static BODY_RUNS_IN: AtomicU32 = AtomicU32::new(0);

struct ThisProcess {
    machine: &'static LazyMachine,
}

pub(crate) fn executor(suite: &Suite) -> Arc<dyn Executor> {
    // A nested binary's exit status is for the body that started it to judge.
    if suite.nesting == Nesting::TopLevel {
        process_state::mark_inside_test();
        process_state::on_exit(fail_if_body_runs);
    }
    Arc::new(ThisProcess { machine: LazyMachine::leak(suite.machine_json.clone().into_bytes()) })
}

fn die(message: &str) -> ! {
    print(Stream::Err, format!("\nerror: {message}\n").as_bytes());
    process_state::exit_failed()
}

/// Here `exit(0)` would end the whole run, green.
extern "C" fn fail_if_body_runs() {
    if BODY_RUNS_IN.load(Ordering::SeqCst) == std::process::id() {
        die("the test's process exited in its body");
    }
}

/// Ends the process after `limit`, unless the result has been dropped by then.
fn start_watchdog(test: &str, limit: Duration) -> Sender<()> {
    let (running, watched) = channel();
    let message = format!("{test} timed out after {limit:?}");
    std::thread::spawn(move || {
        let (mut stopwatch, step) = (Stopwatch::start(), limit.min(Stopwatch::LONGEST_STEP / 4));
        while watched.recv_timeout(step) == Err(RecvTimeoutError::Timeout) {
            if stopwatch.read() >= limit {
                die(&message);
            }
        }
    });
    running
}

impl Executor for ThisProcess {
    fn relays_output(&self) -> bool {
        false
    }

    fn execute(
        &self,
        request: &ExecRequest<'_>,
        console: &mut dyn Console,
    ) -> Result<Execution, Outcome> {
        let lease = request.lease(console)?;
        let placement = lease.as_ref().map_or(0, Lease::choice);
        let devices = request.suite.identify(&request.placements[placement].devices);
        let since = SystemTime::now();
        let leased = LeasedDevices::open(self.machine, &devices, request.suite.activity).map_err(
            |error| request.start_failed(placement, since, StartFailure::Context(error)),
        )?;

        // Time spent at a breakpoint is no hang.
        let limit = request.plan.timeout.filter(|_| sys::tracer() != Some(Tracer::Debugger));
        let _watchdog = limit.map(|limit| start_watchdog(request.name, limit));
        let (task, began) = (request.task(placement), SystemTime::now());
        BODY_RUNS_IN.store(std::process::id(), Ordering::SeqCst);
        let report = body::execute(&task, leased);
        BODY_RUNS_IN.store(0, Ordering::SeqCst);
        process_state::flush_output();
        Ok(Execution { placement, ..report.into() }.of_task(&task, began))
    }
}
