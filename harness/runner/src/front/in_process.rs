//! Runs bodies in the calling process, where a debugger can stop in them.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Instant;

use gpugate_engine::Ledger;
use gpugate_engine::sys::{self, Stream, Tracer};
use gpugate_rules::Outcome;

use crate::body::Stage;
use crate::conduct::{Execution, Order};
use crate::console::{Console, print};
use crate::pool::lease;
use crate::suite::{Header, World};
use crate::worker::process_state;

/// The id of the process while it runs a body, or else 0. A fork of the body is free to exit.
static BODY_RUNS_IN: AtomicU32 = AtomicU32::new(0);

pub(super) struct InProcess {
    world: &'static World,
    /// None in a process that a body started, which runs under that body's lease.
    ledger: Option<Ledger>,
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

impl InProcess {
    pub fn new(header: &Header, ledger: Option<Ledger>) -> Self {
        if ledger.is_some() {
            process_state::mark_inside_test();
            process_state::on_exit(fail_if_body_runs);
        }
        let world = World::from_json(header.world.clone().into_bytes());
        Self { world: Box::leak(Box::new(world)), ledger }
    }

    pub fn execute(&self, order: &Order<'_>, console: &mut dyn Console) -> Execution {
        self.try_execute(order, console).unwrap_or_else(Execution::unplaced)
    }

    fn try_execute(
        &self,
        order: &Order<'_>,
        console: &mut dyn Console,
    ) -> Result<Execution, Outcome> {
        let leased = self.ledger.as_ref().map(|ledger| lease(ledger, order, order.name, console));
        let lease = leased.transpose()?.flatten();
        let placement = lease.as_ref().map_or(0, |lease| lease.choice);
        let devices = order.header.identify(&order.placements[placement].devices);
        let stage = Stage::open(self.world, &devices).map_err(Outcome::NotRun)?;

        let (_running, watched) = channel::<()>();
        // Time spent at a breakpoint is no hang.
        if let Some(limit) = order.run.timeout.filter(|_| sys::tracer() != Some(Tracer::Debugger)) {
            let message = format!("{} timed out after {limit:?}", order.name);
            std::thread::spawn(move || {
                if watched.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                    die(&message);
                }
            });
        }
        let began = Instant::now();
        BODY_RUNS_IN.store(std::process::id(), Ordering::SeqCst);
        let attempt = stage.execute(&order.task(placement));
        BODY_RUNS_IN.store(0, Ordering::SeqCst);
        process_state::flush_output();
        Ok(Execution {
            attempt,
            placement: Some(placement),
            duration: began.elapsed(),
            after: None,
        })
    }
}
