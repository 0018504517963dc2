//! Runs a body as several copies at once, each on a new thread.

use std::cell::Cell;
use std::io;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock};
use std::thread::{self, ScopedJoinHandle};

use gpugate_rules::Outcome;

/// What a copy unwinds with when another has ended in a way that leaves the barrier pointless.
pub(super) struct Abandoned;

/// One process runs one test at a time, so there is one barrier.
struct Gathering {
    count: usize,
    running: usize,
    waiting: usize,
    round: u64,
    is_broken: bool,
}

static GATHERING: Mutex<Gathering> =
    Mutex::new(Gathering { count: 1, running: 0, waiting: 0, round: 0, is_broken: false });
static CHANGED: Condvar = Condvar::new();

thread_local! {
    static INDEX: Cell<Option<usize>> = const { Cell::new(None) };
}

fn gathering() -> MutexGuard<'static, Gathering> {
    GATHERING.lock().expect("no holder panics")
}

/// Which copy this thread runs, if any.
pub(crate) fn index() -> Option<usize> {
    INDEX.get()
}

pub(crate) fn count() -> usize {
    gathering().count
}

pub(crate) fn barrier() {
    if !gather() {
        std::panic::resume_unwind(Box::new(Abandoned));
    }
}

/// Waits for the other copies. False if one of them failed or skipped first.
fn gather() -> bool {
    let mut state = gathering();
    let round = state.round;
    state.waiting += 1;
    state.release_if_all_wait();
    let still_waits = |state: &mut Gathering| state.round == round && !state.is_broken;
    CHANGED.wait_while(state, still_waits).expect("no holder panics").round != round
}

impl Gathering {
    fn release_if_all_wait(&mut self) {
        if self.waiting >= self.running && !self.is_broken {
            self.waiting = 0;
            self.round += 1;
        }
        if self.count > 1 {
            CHANGED.notify_all();
        }
    }

    /// Says whether this copy was the last to run.
    fn leave(&mut self, passed: bool) -> bool {
        self.running -= 1;
        self.is_broken |= !passed;
        self.release_if_all_wait();
        self.running == 0
    }
}

/// What the copies run.
#[derive(Clone, Copy)]
pub(super) struct Body<'a> {
    /// Each copy runs this. There is no outcome if it was ended because another copy had.
    pub run: &'a (dyn Fn() -> Option<Outcome> + Sync),
    /// The last copy to end then runs this on its thread, where a runtime may keep its stream. It
    /// gives an outcome only if it fails.
    pub after_all: &'a (dyn Fn() -> Option<Outcome> + Sync),
}

/// Runs `count` copies of `body`, released together, and gives the outcomes that they have.
pub(super) fn run(name: &str, count: usize, body: Body<'_>) -> Vec<Outcome> {
    *gathering() = Gathering { count, running: count, waiting: 0, round: 0, is_broken: false };
    let afterwards = OnceLock::new();
    let copy = |index| {
        INDEX.set(Some(index));
        let outcome = gather().then(body.run).flatten();
        let is_last = gathering().leave(outcome == Some(Outcome::Passed));
        if is_last {
            afterwards.get_or_init(body.after_all);
        }
        outcome
    };
    let mut outcomes: Vec<Outcome> = thread::scope(|scope| {
        let start = |index| {
            let started = thread::Builder::new()
                .name(name.to_owned())
                .spawn_scoped(scope, move || copy(index));
            started.inspect_err(|_| _ = gathering().leave(false))
        };
        let finish = |thread: io::Result<ScopedJoinHandle<'_, _>>| match thread.map(|it| it.join())
        {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_)) => {
                Some(Outcome::NotRun("the test's thread panicked outside its body".into()))
            }
            Err(error) => Some(Outcome::NotRun(format!("cannot start a thread: {error}"))),
        };
        Vec::from_iter((0..count).map(start)).into_iter().filter_map(finish).collect()
    });
    // A body that has failed may well have broken what runs after it, and that says nothing new.
    if !outcomes.iter().any(|outcome| matches!(outcome, Outcome::Failed(..))) {
        outcomes.extend(afterwards.into_inner().flatten());
    }
    outcomes
}
