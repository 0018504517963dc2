//! A test's call for a warm worker.

use std::sync::Mutex;
use std::thread::{self, Thread};

use super::worker::{Request, Worker};

/// Whoever has a worker free starts the test on it, and only then wakes the caller. The other way
/// round, the worker would stand idle for as long as a thread takes to wake.
pub(super) struct Call {
    pub request: Request,
    caller: Thread,
    answer: Mutex<Option<Answer>>,
}

pub(super) struct Answer {
    pub seat: u64,
    pub worker: Worker,
    /// False if the worker turned out to be unfit, and was not given the test.
    pub has_begun: bool,
}

impl Call {
    /// A call by this thread.
    pub fn new(request: Request) -> Self {
        Self { request, caller: thread::current(), answer: Mutex::new(None) }
    }

    pub fn answer(&self, seat: u64, mut worker: Worker) {
        let has_begun = worker.is_alive();
        if has_begun {
            worker.begin(&self.request);
        }
        *self.answer.lock().expect("no holder panics") = Some(Answer { seat, worker, has_begun });
        self.wake();
    }

    pub fn wake(&self) {
        self.caller.unpark();
    }

    pub fn take_answer(&self) -> Option<Answer> {
        self.answer.lock().expect("no holder panics").take()
    }
}
