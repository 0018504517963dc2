//! The messages between the keeper and its clients.

use gpugate_rules::Judgement;
use serde::{Deserialize, Serialize};

use crate::protocol::Invocation;
use crate::sys::Stream;

/// The one message that a connection to the keeper carries.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum ToKeeper {
    Run(TestRequest),
    /// The run is over: let every worker exit, and answer once their exits have been recorded.
    Finish,
}

/// A client's test. The attachment is the client's surroundings, and then its own variables.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct TestRequest {
    pub test: String,
    pub invocation: Invocation,
    /// The client's process id, by which the keeper sees that it has been suspended.
    pub client: u32,
    /// Where in the attachment the variables start.
    pub variables_at: usize,
}

/// A message from the keeper to a client. The verdict comes last.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum KeeperReply {
    /// The test printed the attachment.
    Output(Stream),
    Verdict(Box<Judgement>),
    /// The answer to [`ToKeeper::Finish`].
    Finished,
}
