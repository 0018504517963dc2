//! The state that all threads of a process share: its environment, its children, its C streams.
#![allow(unsafe_code)]

use std::io::Write;

use gpugate_engine::protocol::entries;
use gpugate_engine::sys;

/// The last test's own variables, as a C environment block.
#[derive(Default)]
pub(crate) struct TestVariables(Vec<u8>);

impl TestVariables {
    /// Puts the next test's values in the environment, and says whether any has changed.
    pub fn replace(&mut self, new: Vec<u8>) -> bool {
        if new == self.0 {
            return false;
        }
        let old = std::mem::replace(&mut self.0, new);
        let mut old = entries(&old);
        for entry in entries(&self.0).filter(|entry| old.next() != Some(entry)) {
            // SAFETY: another thread may be reading the environment, on any system. The pool gives
            // a worker only names that it started with, so `putenv` stores one pointer and moves
            // nothing, and no string is ever freed. A reader sees the old value or the new one.
            unsafe { libc::putenv(entry.to_owned().into_raw()) };
        }
        true
    }
}

/// Marks this process as one whose children are started by a body. Call it before any body runs.
pub(crate) fn mark_inside_test() {
    // SAFETY: other threads may exist, but no driver has been loaded into this process. gpugate's
    // own threads are Rust code, which reads the environment under the lock that this takes.
    unsafe { std::env::set_var(gpugate_engine::variable::INSIDE_TEST, "1") }
}

/// Has glibc keep the memory that one test frees for the next, unless the user has tuned it. NVRTC
/// takes and frees much for each kernel, and this is worth about 10% on cubecl-cuda's suite.
pub(crate) fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
    if std::env::var_os("GLIBC_TUNABLES").is_none() {
        // The first is the highest that glibc would raise it to by itself.
        let options =
            [(libc::M_MMAP_THRESHOLD, 32), (libc::M_TRIM_THRESHOLD, 256), (libc::M_TOP_PAD, 16)];
        for (option, mebibytes) in options {
            // SAFETY: the call takes plain values, under the allocator's own lock.
            unsafe { libc::mallopt(option, mebibytes << 20) };
        }
    }
}

/// Whether a child process runs, or waits to be reaped.
pub(crate) fn has_children() -> bool {
    #[cfg(unix)]
    {
        use rustix::process::{WaitId, WaitIdOptions, waitid};
        let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        waitid(WaitId::All, look).is_ok()
    }
    #[cfg(not(unix))]
    false
}

/// The files that standard output and standard error stand for, where they are open.
pub(crate) fn outputs() -> [Option<(u64, u64)>; 2] {
    #[cfg(unix)]
    #[allow(clippy::unnecessary_cast, reason = "the types differ between platforms")]
    {
        let identity = |file: rustix::fs::Stat| (file.st_dev as u64, file.st_ino as u64);
        let outputs = [rustix::stdio::stdout(), rustix::stdio::stderr()];
        outputs.map(|output| rustix::fs::fstat(output).ok().map(identity))
    }
    #[cfg(not(unix))]
    [None; 2]
}

/// How many processors this thread, and so each body's, may run on.
pub(crate) fn processors() -> Option<u32> {
    #[cfg(target_os = "linux")]
    return rustix::thread::sched_getaffinity(None).ok().map(|set| set.count());
    #[cfg(not(target_os = "linux"))]
    None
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
    sys::exit_now(gpugate_engine::FAILURE.into())
}
