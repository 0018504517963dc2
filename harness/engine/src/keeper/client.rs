//! The process that nextest starts for a test.

use std::io::{self, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use gpugate_rules::Judgement;

use super::messages::{KeeperReply, TestRequest, ToKeeper};
use super::surroundings::encode;
use crate::console::print;
use crate::error::{Context, Error, Result};
use crate::planning::PlanStore;
use crate::protocol::{Invocation, Role};
use crate::run::RunFolder;
use crate::wire::{self, Frame};

/// Connects to the run's keeper, which is started from `program` if there is none.
pub(crate) fn connect(folder: &RunFolder, program: &Path) -> Result<UnixStream> {
    let path = folder.socket();
    if let Ok(stream) = UnixStream::connect(&path) {
        return Ok(stream);
    }
    let _lock = folder.lock("keeper")?;
    let start = |_| {
        // A keeper that was killed leaves its socket behind.
        std::fs::remove_file(&path).ok();
        // The socket is bound here, so that clients queue while the keeper starts.
        let listener = UnixListener::bind(&path)?;
        let stream = UnixStream::connect(&path)?;
        let mut keeper = Command::new(program);
        keeper.arg(Role::Keeper.flag()).arg(&folder.path).process_group(0);
        // It outlives this process, and so must not hold the pipes that nextest waits on.
        keeper.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null());
        keeper.spawn().map(|_| stream)
    };
    let action = "start the run's keeper (GPUGATE_RUNTIME_DIR moves its socket) at";
    UnixStream::connect(&path).or_else(start).context(action, &path)
}

/// Has the keeper run a test of `program`, and relays its output.
pub(crate) fn ask(
    folder: &RunFolder,
    plans: &PlanStore,
    program: &Path,
    test: &str,
    invocation: Invocation,
) -> Result<Judgement> {
    let (common, variables) = encode(plans, program).context("start", program)?;
    let (test, client) = (test.to_owned(), std::process::id());
    let request = TestRequest { test, invocation, client, variables_at: common.len() };
    let stream = connect(folder, program)?;
    let converse = || {
        wire::send(&stream, &ToKeeper::Run(request), &[common, variables.0].concat())?;
        let mut replies = BufReader::new(&stream);
        loop {
            let frame = Frame::receive(&mut replies)?;
            match frame.message()? {
                KeeperReply::Output(stream) => print(stream, &frame.attachment),
                KeeperReply::Verdict(judgement) => return Ok(*judgement),
                KeeperReply::Finished => return Err(io::Error::from(io::ErrorKind::InvalidData)),
            }
        }
    };
    converse().map_err(|error| {
        Error::Input(format!("the run's keeper was killed before this test had a verdict: {error}"))
    })
}

/// Has the run's keeper, if there is one, let its workers exit and record how they did.
pub fn finish_run(folder: &RunFolder) -> Result<()> {
    let Ok(stream) = UnixStream::connect(folder.socket()) else { return Ok(()) };
    let finished =
        wire::send(&stream, &ToKeeper::Finish, &[]).and_then(|()| Frame::receive(&stream));
    finished.map(drop).map_err(|error| {
        Error::Input(format!("the run's keeper was killed before its workers had exited: {error}"))
    })
}
