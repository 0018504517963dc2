//! Keeps a body on the processor whose caches the last one warmed.
//!
//! Linux starts a new thread on an idle processor, and wakes its waiter on yet another. For a small
//! GPU test, the cold caches cost as much as the test. So the waiter is tied to a processor just
//! while the work changes hands, and no thread is tied while the body runs.

use std::io;

use rustix::thread::{CpuSet, Pid, gettid, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// A thread that starts another and waits for it.
#[derive(Clone, Copy)]
pub(super) struct Waiter {
    thread: Pid,
    allowed: CpuSet,
}

impl Waiter {
    /// Has the next thread that the caller starts begin where the caller is, if the system allows.
    pub fn hold() -> Option<Self> {
        let waiter = Self { thread: gettid(), allowed: sched_getaffinity(None).ok()? };
        waiter.tie_here().ok().map(|()| waiter)
    }

    /// Lets the caller and the waiter run anywhere again.
    pub fn release(&self) -> io::Result<()> {
        sched_setaffinity(None, &self.allowed)?;
        Ok(sched_setaffinity(Some(self.thread), &self.allowed)?)
    }

    /// Has the waiter go on where the caller is.
    pub fn tie_here(&self) -> io::Result<()> {
        let mut here = CpuSet::new();
        here.set(sched_getcpu());
        Ok(sched_setaffinity(Some(self.thread), &here)?)
    }
}
