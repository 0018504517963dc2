//! The state that all threads of a process share: its environment, its children, its C streams.
#![allow(unsafe_code)]

use std::ffi::OsString;
use std::io::Write;

/// The environment, as the next test should find it.
pub(super) struct Environment(Vec<(OsString, OsString)>);

impl Environment {
    pub fn now() -> Self {
        Self(std::env::vars_os().collect())
    }

    pub fn set(&mut self, variables: &[(String, Option<String>)]) {
        variables.iter().for_each(|(name, value)| set_variable(name, value.as_deref()));
        if !variables.is_empty() {
            *self = Self::now();
        }
    }

    pub fn has_changed(&self) -> bool {
        Self::now().0 != self.0
    }
}

/// Call it only between tests.
pub(crate) fn set_variable(name: &str, value: Option<&str>) {
    // SAFETY: no body runs, and a worker that has a busy thread takes no further test. The other
    // threads are parked, or are the driver's, which reads its variables while it starts.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}

/// Whether a child process runs, or waits to be reaped.
pub(super) fn has_children() -> bool {
    #[cfg(unix)]
    {
        use rustix::process::{WaitId, WaitIdOptions, waitid};
        let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        waitid(WaitId::All, look).is_ok()
    }
    #[cfg(not(unix))]
    false
}

/// Pushes out what Rust and C have buffered, so that it goes to the test that printed it.
pub(crate) fn flush_output() {
    // If the pipe is closed, there is no one to tell.
    std::io::stdout().flush().ok();
    // SAFETY: a null stream means every stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}

/// Has `handler` run when the process calls `exit`.
pub(crate) fn on_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a plain function, and lives as long as the process.
    unsafe { libc::atexit(handler) };
}

/// Ends the process with libtest's failure code, running no more handlers.
pub(crate) fn exit_failed() -> ! {
    flush_output();
    // SAFETY: it takes no pointer, and may be called at any time.
    unsafe { libc::_exit(101) }
}
