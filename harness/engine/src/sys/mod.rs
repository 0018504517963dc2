//! The operating system: processes, and the channels to them.

mod inspect;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

use std::process::ExitStatus;

pub use inspect::{Process, Tracer, boot_id, tracer};
#[cfg(unix)]
pub use platform::await_input;
pub use platform::{Child, Control, ask_to_stop, describe_exit, private_folder, replace_process};

/// The variable that lists the folders in which a process looks for shared libraries.
pub const LIBRARY_PATH: &str = match () {
    _ if cfg!(windows) => "PATH",
    _ if cfg!(target_os = "macos") => "DYLD_FALLBACK_LIBRARY_PATH",
    _ => "LD_LIBRARY_PATH",
};

/// One of a process's two outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Out,
    /// Standard error.
    Err,
}

/// What kind of program a [`Child`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// One of ours, which takes its [`Control`] and exchanges messages.
    Worker,
    /// Any other.
    Plain,
}

/// What came of waiting on a [`Child`]. All that it printed before has been handed over.
#[derive(Debug)]
pub enum Event {
    /// It sent this message.
    Message(Vec<u8>),
    /// It ended.
    Ended(ExitStatus),
    /// Neither, so far.
    Quiet,
}
