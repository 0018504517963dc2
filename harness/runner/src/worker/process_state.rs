//! The state that all threads of a process share: its environment, its children, its C streams.
#![allow(unsafe_code)]

use std::io::Write;

use crate::variables::Variables;

/// The environment's bytes. This runs twice for every test, and `vars_os` is twenty times slower.
/// Empty on Windows, where a worker serves one test.
pub(crate) fn environment() -> Vec<u8> {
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

/// The per-test variables that are in the environment, which points into them. `setenv` would copy
/// them and never free the copies, so a worker would grow with every test.
#[derive(Default)]
pub(super) struct Installed(Variables);

impl Installed {
    /// Puts `new` in their place, and says whether that is a change. Call it only between tests.
    pub fn replace(&mut self, new: Variables) -> bool {
        if new == self.0 {
            return false;
        }
        // SAFETY: no body runs, and a worker that has a busy thread takes no further test. The
        // driver's threads read their variables while it starts. Every pointer into the old
        // entries is replaced or removed before they are freed.
        #[cfg(unix)]
        unsafe {
            new.entries().for_each(|entry| _ = libc::putenv(entry.as_ptr().cast_mut()));
            for old in self.0.entries() {
                let length = libc::strcspn(old.as_ptr(), c"=".as_ptr());
                let name = std::ffi::CString::from_vec_unchecked(old.to_bytes()[..length].to_vec());
                if libc::getenv(name.as_ptr()).cast_const() == old.as_ptr().add(length + 1) {
                    libc::unsetenv(name.as_ptr());
                }
            }
        }
        self.0 = new;
        true
    }
}

/// Marks this process as one whose children are started by a body. Call it before any thread starts.
pub(crate) fn mark_inside_test() {
    // SAFETY: there is no other thread that could read the environment.
    unsafe { std::env::set_var(gpugate_engine::variable::INSIDE_TEST, "1") }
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

/// The files that standard output and standard error stand for, where they are open.
pub(super) fn outputs() -> [Option<(u64, u64)>; 2] {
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
