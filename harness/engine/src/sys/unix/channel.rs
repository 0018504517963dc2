//! A child's end of the channel to its parent, on Linux and macOS.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{self, Signal};
use serde::Serialize;

use super::basics::signal_all;
use super::inspect::descendants;
use crate::wire::{self, Frame};

/// How long an idle child whose parent has gone gets to exit by itself, running its exit handlers.
const EXIT_GRACE: Duration = Duration::from_secs(1);

static IS_BUSY: AtomicBool = AtomicBool::new(false);

/// A child's end of the channel to the process that started it.
#[derive(Debug)]
pub struct Channel(UnixStream);

impl Channel {
    /// Takes the channel off standard input, so that neither bodies nor their children get it.
    /// From now on, the process and its children die when the other end is closed.
    pub fn take() -> io::Result<Self> {
        let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        // This fails if a person, and not gpugate, has started the process.
        stream.local_addr()?;
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        // Orphans then come to this process, where they are seen and killed.
        #[cfg(target_os = "linux")]
        process::set_child_subreaper(Some(process::getpid())).ok();

        let watched = stream.try_clone()?;
        std::thread::Builder::new().name("gpugate-watch".into()).spawn(move || {
            // A hang-up is reported unasked, except on macOS.
            let asked = if cfg!(target_os = "macos") { PollFlags::HUP } else { PollFlags::empty() };
            rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&watched, asked)], None)).ok();
            if !IS_BUSY.load(Ordering::SeqCst) {
                std::thread::sleep(EXIT_GRACE);
            }
            Self::kill_children();
            process::kill_current_process_group(Signal::KILL).ok();
        })?;
        Ok(Self(stream))
    }

    /// Says whether this process is at work, and so must be killed the moment its parent has gone.
    pub fn set_busy(&self, is_busy: bool) {
        IS_BUSY.store(is_busy, Ordering::SeqCst);
    }

    /// Sends a message.
    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        wire::send(&self.0, message, &[])
    }

    /// Waits for a message.
    pub fn receive(&self) -> io::Result<Frame> {
        Frame::receive(&self.0)
    }

    /// Kills every process below this one, even those that left its process group.
    pub fn kill_children() {
        signal_all(descendants(std::process::id()), Signal::KILL);
    }
}
