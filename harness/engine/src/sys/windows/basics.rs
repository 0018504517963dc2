//! Simple calls on Windows.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use crate::error::{Context, Result};

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn IsDebuggerPresent() -> i32;
    safe fn GetCurrentProcess() -> *mut c_void;
    fn TerminateProcess(process: *mut c_void, code: u32) -> i32;
}

/// Empty, since only warm workers compare environments, and Windows has none.
pub fn environment() -> Vec<u8> {
    Vec::new()
}

/// Exits without running exit handlers. The drivers' handlers are slow and can hang.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: the handle is this process's own.
    unsafe { TerminateProcess(GetCurrentProcess(), code as u32) };
    std::process::exit(code)
}

pub(super) fn kill_tree(pid: u32) {
    Command::new("taskkill").args(["/F", "/T", "/PID", &pid.to_string()]).output().ok();
}

/// Runs `command` and exits as it does. It returns only if that cannot be started.
pub fn replace_process(command: &mut Command) -> io::Error {
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// How a process ended: `ended with exit code: 0xc0000005`.
pub fn describe_exit(status: ExitStatus) -> String {
    format!("ended with {status}")
}

/// A folder in `parent`, or in the user's own folder for temporary files.
pub(crate) fn private_folder(parent: Option<PathBuf>) -> Result<PathBuf> {
    let folder = parent.unwrap_or_else(std::env::temp_dir).join("gpugate");
    std::fs::create_dir_all(&folder)
        .context("keep leases (GPUGATE_RUNTIME_DIR moves them) in", &folder)?;
    Ok(folder)
}

pub(super) fn parent_id() -> u32 {
    0
}

pub(super) fn may_exist(_pid: u32) -> bool {
    true
}

pub(super) fn is_debugged() -> bool {
    IsDebuggerPresent() != 0
}
