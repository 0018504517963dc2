//! The state that all threads of a process share: its environment, its children, its C streams.
#![allow(unsafe_code)]

use std::io::Write;

/// The environment's bytes. This runs twice for every test, and `vars_os` is twenty times slower.
/// Empty on Windows, where a worker serves one test.
pub(super) fn environment() -> Vec<u8> {
    #[cfg_attr(not(unix), allow(unused_mut))]
    let mut bytes = Vec::with_capacity(8 << 10);
    #[cfg(unix)]
    // SAFETY: `environ` is null, or an array of C strings that ends in a null. A thread that
    // changes it meanwhile breaks the contract of `set_var`.
    unsafe {
        unsafe extern "C" {
            static mut environ: *const *const libc::c_char;
        }
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() {
            bytes.extend_from_slice(std::ffi::CStr::from_ptr(*entry).to_bytes_with_nul());
            entry = entry.add(1);
        }
    }
    bytes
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
