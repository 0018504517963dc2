//! The workers of one test binary and one environment.

mod call;
mod growth;
mod launch;
mod leasing;
mod seats;
mod supervise;
#[cfg(test)]
mod tests;
mod worker;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;
use std::time::{Duration, Instant};

use call::{Answer, Call};
use gpugate_engine::{Ledger, runtime_folder};
use gpugate_rules::Outcome;
pub(crate) use launch::Launch;
pub(crate) use leasing::{LongWait, lease};
use seats::{Next, Seats, Turn};
pub(crate) use supervise::{Stop, supervise};
use worker::{Request, Worker};

use crate::conduct::{Execution, Order, Venue};
use crate::console::Console;
use crate::variables::Variables;

/// How often a waiting test looks up, and the workers are checked on.
const TICK: Duration = Duration::from_millis(10);

pub(crate) struct Pool {
    launch: Launch,
    ledger: Ledger,
    /// Whether a worker serves more than one test.
    is_warm: bool,
    seats: Mutex<Seats>,
}

/// A pool, as one test sees it.
pub(crate) struct Visit<'a> {
    pub pool: &'a Pool,
    /// The test's own values of nextest's variables.
    pub variables: &'a Variables,
}

impl Pool {
    /// A pool whose workers run `program`, and are otherwise like this process.
    pub fn local(program: &Path, merge: bool, is_warm: bool) -> gpugate_engine::Result<Arc<Self>> {
        Self::new(Launch { program: program.to_owned(), surroundings: None, merge }, is_warm)
    }

    pub fn new(launch: Launch, is_warm: bool) -> gpugate_engine::Result<Arc<Self>> {
        let ledger = Ledger::open(&runtime_folder()?)?;
        let pool = Arc::new(Self { launch, ledger, is_warm, seats: Mutex::default() });
        if is_warm {
            let weak = Arc::downgrade(&pool);
            thread::spawn(move || Self::look_after(&weak));
        }
        Ok(pool)
    }

    /// Lets every idle worker go, without waiting for it. Call it just before the process exits.
    pub fn close(&self) {
        self.seats().take_idle().into_iter().for_each(Worker::abandon);
    }

    /// Whether it has no worker.
    #[cfg(unix)]
    pub fn is_empty(&self) -> bool {
        self.seats().is_empty()
    }

    fn seats(&self) -> MutexGuard<'_, Seats> {
        self.seats.lock().expect("no holder panics")
    }

    /// Sends away the workers that have long been idle, or whose devices others wait for.
    fn look_after(pool: &Weak<Self>) {
        loop {
            thread::sleep(2 * TICK);
            let Some(pool) = pool.upgrade() else { return };
            let holds_devices = pool.seats().holds_devices();
            let demand = holds_devices.then(|| leasing::recent_demand(&pool.ledger));
            let leavers = pool.seats().make_room(&demand.unwrap_or_default());
            leavers.into_iter().for_each(send_away);
        }
    }
}

/// Tearing a context down takes a while, and no test need wait for it.
fn send_away(worker: Worker) {
    thread::spawn(move || worker.retire());
}

impl Visit<'_> {
    fn start(
        &self,
        order: &Order<'_>,
        holder: &str,
        console: &mut dyn Console,
    ) -> Result<Worker, Outcome> {
        let lease = lease(&self.pool.ledger, order, holder, console)?;
        Worker::start(&self.pool.launch, self.variables, order, lease, self.is_warm(order), console)
    }

    fn is_warm(&self, order: &Order<'_>) -> bool {
        self.pool.is_warm && !order.fresh
    }

    fn execute_fresh(
        &self,
        order: &Order<'_>,
        console: &mut dyn Console,
    ) -> Result<Execution, Outcome> {
        let mut worker = self.start(order, order.name, console)?;
        worker.begin(&Request::new(order, self.variables));
        let mut execution = worker.conclude(order, console);
        execution.attempt.outcomes.extend(worker.finish(order, console));
        Ok(execution)
    }

    fn execute_warm(
        &self,
        order: &Order<'_>,
        console: &mut dyn Console,
    ) -> Result<Execution, Outcome> {
        let pool = self.pool;
        let (seat, mut worker) = self.take_turn(order, console)?;
        let execution = worker.conclude(order, console);
        let next = pool.seats().give_back(seat, worker, execution.duration);
        match next {
            Next::Serve(call, worker) => call.answer(seat, worker),
            Next::Leave(worker) => send_away(worker),
            Next::Rest => {}
        }
        Ok(execution)
    }

    /// Waits for a worker to come free, or starts one if that is the better bargain. The test has
    /// begun on the worker that this gives.
    fn take_turn(
        &self,
        order: &Order<'_>,
        console: &mut dyn Console,
    ) -> Result<(u64, Worker), Outcome> {
        let pool = self.pool;
        let holder = if order.run.exclusive { order.name } else { "worker" };
        let has_room = || pool.ledger.has_room(order.claim(holder)).unwrap_or(false);
        let call = Arc::new(Call::new(Request::new(order, self.variables)));
        let id = pool.seats().join(&call, order.header);
        let mut wait = LongWait::new();
        loop {
            let turn = pool.seats().turn(id, &has_room);
            match turn {
                Turn::Take(seat, worker) => call.answer(seat, *worker),
                Turn::Start(seat) => {
                    let started = self.start(order, holder, console);
                    let mut worker = started.inspect_err(|_| pool.seats().vacate(seat))?;
                    pool.seats().fill(seat, &worker);
                    worker.begin(&call.request);
                    return Ok((seat, worker));
                }
                Turn::Wait => {}
            }
            let parked = Instant::now();
            thread::park_timeout(TICK);
            match call.take_answer() {
                Some(Answer { seat, worker, has_begun: true }) => return Ok((seat, worker)),
                Some(Answer { seat, worker, has_begun: false }) => {
                    pool.seats().vacate(seat);
                    drop(worker);
                    return self.take_turn(order, console);
                }
                None if parked.elapsed() < TICK => {}
                None if console.is_gone() && pool.seats().leave(id) => {
                    return Err(Outcome::Interrupted);
                }
                None => wait.mention(console, || pool.seats().occupants()),
            }
        }
    }
}

/// Without a keeper, workers inherit all of this process's variables.
impl Venue for Pool {
    fn execute(&self, order: &Order<'_>, console: &mut dyn Console) -> Execution {
        Visit { pool: self, variables: &Variables::default() }.execute(order, console)
    }
}

impl Venue for Visit<'_> {
    fn execute(&self, order: &Order<'_>, console: &mut dyn Console) -> Execution {
        let execution = match self.is_warm(order) {
            true => self.execute_warm(order, console),
            false => self.execute_fresh(order, console),
        };
        if order.takes_devices() && !order.is_repeat {
            let leavers = self.pool.seats().count_end();
            leavers.into_iter().for_each(send_away);
        }
        execution.unwrap_or_else(Execution::unplaced)
    }
}
