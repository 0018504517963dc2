//! How a child process is connected to its parent.

use std::process::ExitStatus;

use serde::{Deserialize, Serialize};

use crate::wire::Frame;

/// One of a process's two outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stream {
    /// Standard output.
    Out,
    /// Standard error.
    Err,
}

/// Whether a child exchanges messages with its parent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wiring {
    /// It is a gpugate process, which takes its [`Channel`](super::Channel).
    Channel,
    /// It is any other program.
    Plain,
}

/// What becomes of a child's two outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outputs {
    /// Both are relayed, each as its own stream.
    Separate,
    /// Both are relayed as standard output, in the order in which they were written.
    Merged,
    /// Standard output is relayed, and standard error goes where the command says.
    StdoutOnly,
    /// Neither is relayed. They go where the command says.
    NotRelayed,
}

/// What came of waiting on a child. All that it printed before has been relayed.
#[derive(Debug)]
pub(crate) enum ChildEvent {
    Sent(Frame),
    Ended(ExitStatus),
    Quiet,
}
