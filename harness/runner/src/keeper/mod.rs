//! The keeper: one process for each nextest run, which holds the run's pools.
//!
//! nextest starts a process for each test. That client hands its test to the keeper over a socket
//! in the run folder, and relays the output and the verdict. The first process that finds no
//! keeper starts one, and it ends with the run.

mod client;
mod server;

use std::ffi::{CStr, OsStr};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub(crate) use client::{ask, summon};
use gpugate_engine::RunFolder;
use serde::{Deserialize, Serialize};
pub(crate) use server::main;

use crate::conduct::Asked;
use crate::pool::Launch;
use crate::variables::{self, Variables};
use crate::worker::process_state;

/// The first argument of a keeper. The second is the run folder.
pub(crate) const FLAG: &str = "--gpugate-keeper";
pub(crate) const IS_AVAILABLE: bool = true;

/// A client sends [`encode`]'s bytes, and then this with its variables.
#[derive(Serialize, Deserialize)]
struct Job {
    name: String,
    asked: Asked,
}

/// The first byte of each message to a client. The verdict comes last.
mod tag {
    pub const STDOUT: u8 = 1;
    pub const STDERR: u8 = 2;
    pub const VERDICT: u8 = 3;
    /// The verdict on most tests, which then needs no parsing.
    pub const PLAIN_PASS: u8 = 4;
}

fn socket(folder: &RunFolder) -> PathBuf {
    folder.path.join("socket")
}

/// What clients must have in common to share workers, and this client's own variables. The keeper
/// compares the first whole, and decodes it only when it is new. No path can hold a zero byte.
fn encode(plan: &Path, program: &Path) -> io::Result<(Vec<u8>, Variables)> {
    let folder = std::env::current_dir()?;
    let mut common = [plan, program, &folder].map(|path| path.as_os_str().as_bytes()).join(&0);
    common.push(0);
    let variables = Variables::take_from(&process_state::environment(), &mut common);
    Ok((common, variables))
}

fn decode(common: &[u8]) -> Option<(PathBuf, Launch)> {
    let text = |bytes: &[u8]| OsStr::from_bytes(bytes).to_owned();
    let mut fields = variables::entries(common).map(CStr::to_bytes);
    let mut path = || fields.next().map(text).map(PathBuf::from);
    let (plan, program, folder) = (path()?, path()?, path()?);
    let pair = |entry: &[u8]| {
        let at = entry.iter().position(|byte| *byte == b'=')?;
        Some((text(&entry[..at]), text(&entry[at + 1..])))
    };
    let surroundings = Some((folder, fields.filter_map(pair).collect()));
    Some((plan, Launch { program, surroundings, merge: false }))
}
