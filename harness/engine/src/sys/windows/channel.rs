//! A child's end of the channel to its parent, on Windows.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::windows::io::AsHandle;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, channel};

use serde::Serialize;

use super::basics::kill_tree;
use crate::wire::{self, Frame};

/// A child's end of the channel to the process that started it.
#[derive(Debug)]
pub struct Channel {
    requests: Mutex<Receiver<Frame>>,
    replies: File,
}

impl Channel {
    /// Takes the channel off standard input and output, so that neither bodies nor their children
    /// get it. From now on, the process and its children die when the other end is closed.
    pub fn take() -> io::Result<Self> {
        let input = File::from(io::stdin().as_handle().try_clone_to_owned()?);
        let replies = File::from(io::stdout().as_handle().try_clone_to_owned()?);
        // SAFETY: the path ends in a zero, and the descriptors are the C runtime's own. In a
        // console program it keeps the standard handles, which Rust uses, in step with them.
        let moved = unsafe {
            libc::dup2(libc::open(c"NUL".as_ptr(), libc::O_RDONLY), 0) == 0 && libc::dup2(2, 1) == 0
        };
        if !moved {
            return Err(io::Error::last_os_error());
        }
        let (to, requests) = channel();
        std::thread::spawn(move || {
            while let Ok(message) = Frame::receive(&input)
                && to.send(message).is_ok()
            {}
            kill_tree(std::process::id());
            std::process::abort();
        });
        Ok(Self { requests: Mutex::new(requests), replies })
    }

    /// Does nothing: here a child never outlives the other end, busy or not.
    pub fn set_busy(&self, _is_busy: bool) {}

    /// Sends a message.
    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        wire::send(&self.replies, message, &[])
    }

    /// Waits for a message.
    pub fn receive(&self) -> io::Result<Frame> {
        self.requests.lock().expect("no holder panics").recv().map_err(io::Error::other)
    }

    /// Does nothing: Windows kills a tree only together with its root.
    pub fn kill_children() {}
}
