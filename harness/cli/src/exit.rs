//! Exit codes.

use std::process::ExitCode;

use crate::output;

pub const HELP: &str = "\
Exit codes:
  0  Fine; having no GPU is fine
  1  A check does not hold
  2  Bad usage or input
  3  The GPU stack is broken, or a check is undecided
`run` passes nextest's failure codes on.";

/// How a command that did its work ends. An error is bad usage or input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Fine,
    DoesNotHold,
    BrokenOrUndecided,
    /// What a test run ended with.
    Code(u8),
}

pub fn code(result: anyhow::Result<Exit>) -> ExitCode {
    ExitCode::from(match result {
        Ok(Exit::Fine) => 0,
        Ok(Exit::DoesNotHold) => 1,
        Ok(Exit::BrokenOrUndecided) => 3,
        Ok(Exit::Code(code)) => code,
        Err(error) => {
            output::error(&error);
            2
        }
    })
}
