//! The operating system: processes, and the channels to them.

#[cfg_attr(unix, path = "unix/basics.rs")]
#[cfg_attr(windows, path = "windows/basics.rs")]
mod basics;
#[cfg_attr(unix, path = "unix/channel.rs")]
#[cfg_attr(windows, path = "windows/channel.rs")]
mod channel;
#[cfg_attr(unix, path = "unix/child.rs")]
#[cfg_attr(windows, path = "windows/child.rs")]
mod child;
mod inspect;
mod wiring;

pub(crate) use basics::{create_private, private_folder};
pub use basics::{describe_exit, environment, exit_now, replace_process};
pub use channel::Channel;
pub(crate) use child::{Child, suspend_children_with_this_process};
#[cfg(unix)]
pub(crate) use inspect::is_suspended;
pub use inspect::{Process, Tracer, tracer};
pub(crate) use inspect::{boot_id, lineage, name as program_name};
pub(crate) use wiring::ChildEvent;
pub use wiring::{Outputs, Stream, Wiring};

/// The variable that lists the folders in which a process looks for shared libraries.
pub const LIBRARY_PATH: &str = match () {
    _ if cfg!(windows) => "PATH",
    _ if cfg!(target_os = "macos") => "DYLD_FALLBACK_LIBRARY_PATH",
    _ => "LD_LIBRARY_PATH",
};
