//! The keeper: one process for each nextest run, which holds the run's pools.
//!
//! nextest starts a process for each test. That client hands its test to the keeper over a socket
//! in the run folder, and relays the output and the verdict. The first process that finds no
//! keeper starts one, and it ends with the run.

mod client;
mod server;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub(crate) use client::{ask, summon};
use gpugate_exec::RunFolder;
use serde::{Deserialize, Serialize};
pub(crate) use server::main;

use crate::conduct::Ignored;
use crate::pool::{Launch, Variables};

/// The first argument of a keeper. The second is the run folder.
pub(crate) const FLAG: &str = "--gpugate-keeper";
pub(crate) const IS_AVAILABLE: bool = true;

/// A client sends [`encode`]'s bytes, and then this.
#[derive(Serialize, Deserialize)]
struct Job {
    name: String,
    ignored: Ignored,
    variables: Variables,
}

/// The first byte of each message to a client. The verdict comes last.
mod tag {
    pub const STDOUT: u8 = 1;
    pub const STDERR: u8 = 2;
    pub const VERDICT: u8 = 3;
}

fn socket(folder: &RunFolder) -> PathBuf {
    folder.path.join("socket")
}

/// What clients must have in common to share workers. The keeper compares these bytes whole, and
/// decodes them only when they are new. No path or variable can hold a zero byte.
fn encode(plan: &OsStr, launch: &Launch) -> Vec<u8> {
    let variables = launch.environment.iter().flat_map(|(name, value)| [&**name, &**value]);
    let fields = [plan, launch.program.as_os_str(), launch.folder.as_os_str()];
    fields.into_iter().chain(variables).map(OsStr::as_bytes).collect::<Vec<_>>().join(&0)
}

fn decode(bytes: &[u8]) -> Option<(PathBuf, Launch)> {
    let mut fields =
        bytes.split(|byte| *byte == 0).map(|field| OsString::from(OsStr::from_bytes(field)));
    let (plan, program, folder) = (fields.next()?, fields.next()?.into(), fields.next()?.into());
    let environment = std::iter::from_fn(|| fields.next().zip(fields.next())).collect();
    Some((plan.into(), Launch { program, folder, environment, merge: false }))
}
