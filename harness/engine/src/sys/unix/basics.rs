//! Simple calls on Linux and macOS.
#![allow(unsafe_code)]

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use rustix::process::{self, Pid, Signal};

use crate::error::{Context, Result};

/// This process's environment as `NAME=value` entries, each ending in a zero. It is read twice for
/// every test, and `vars_os` takes twenty times as long.
pub fn environment() -> Vec<u8> {
    unsafe extern "C" {
        static mut environ: *const *const libc::c_char;
    }
    let mut bytes = Vec::with_capacity(8 << 10);
    // SAFETY: `environ` is null, or an array of C strings that ends in a null. A thread that
    // changes it meanwhile breaks the contract of `set_var`.
    unsafe {
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() {
            bytes.extend_from_slice(std::ffi::CStr::from_ptr(*entry).to_bytes_with_nul());
            entry = entry.add(1);
        }
    }
    bytes
}

/// Exits without running exit handlers. The drivers' handlers are slow and can hang.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` takes a plain value and does not return.
    unsafe { libc::_exit(code) }
}

/// Signals these processes, any of which may have ended already.
pub(super) fn signal_all(pids: Vec<u32>, signal: Signal) {
    for pid in pids.into_iter().filter_map(|pid| Pid::from_raw(pid as i32)) {
        process::kill_process(pid, signal).ok();
    }
}

/// Has `command` take this process's place. It returns only if that cannot be started.
pub fn replace_process(command: &mut Command) -> io::Error {
    command.exec()
}

/// How a process ended: `was killed by SIGSEGV`.
pub fn describe_exit(status: ExitStatus) -> String {
    let text = status.to_string();
    let signal = text.split_once('(').and_then(|(_, rest)| rest.split_once(')'));
    match (status.code(), signal) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some((name, _))) => format!("was killed by {name}"),
        (None, None) => format!("was killed by signal {}", status.signal().unwrap_or(0)),
    }
}

/// This user's own folder in `parent`, or in `/tmp`. No one else can enter it.
pub(crate) fn private_folder(parent: Option<PathBuf>) -> Result<PathBuf> {
    let user = process::geteuid().as_raw();
    let folder = parent.unwrap_or_else(|| "/tmp".into()).join(format!("gpugate-{user}"));
    let made = folder.symlink_metadata().or_else(|_| {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        folder.symlink_metadata()
    });
    let checked =
        made.and_then(|it| match it.is_dir() && it.uid() == user && it.mode() & 0o077 == 0 {
            true => Ok(()),
            false => Err(io::Error::other("it is not a folder that this user alone can enter")),
        });
    checked.context("keep leases and sockets (GPUGATE_RUNTIME_DIR moves them) in", &folder)?;
    Ok(folder)
}

pub(super) fn parent_id() -> u32 {
    std::os::unix::process::parent_id()
}

pub(super) fn may_exist(pid: u32) -> bool {
    let answer = Pid::from_raw(pid as i32).map(process::test_kill_process);
    answer != Some(Err(rustix::io::Errno::SRCH))
}

pub(super) fn is_debugged() -> bool {
    false
}
