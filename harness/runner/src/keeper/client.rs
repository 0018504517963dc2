//! The process that nextest starts for a test.

use std::fs::File;
use std::io::{self, BufReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use gpugate_engine::sys::{Stream, await_input};
use gpugate_engine::{Context, Result, RunFolder, frame, variable};
use gpugate_rules::Judgement;

use super::{FLAG, Job, encode, socket, tag};
use crate::conduct::Asked;
use crate::console::print;

/// Connects to the run's keeper, which is started from `program` if there is none.
pub(crate) fn summon(folder: &RunFolder, program: &Path) -> Result<UnixStream> {
    let path = socket(folder);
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
        keeper.arg(FLAG).arg(&folder.path).process_group(0);
        keeper.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(log(folder)?);
        keeper.spawn().map(|_| stream)
    };
    let action = "start the run's keeper (GPUGATE_RUNTIME_DIR moves its socket) at";
    UnixStream::connect(&path).or_else(start).context(action, &path)
}

/// The keeper outlives this process, and so cannot share its stderr.
fn log(folder: &RunFolder) -> io::Result<Stdio> {
    if std::env::var_os(variable::LOG).is_none() {
        return Ok(Stdio::null());
    }
    let path = folder.path.with_file_name("keeper.log");
    tracing::info!("the keeper logs to {}", path.display());
    File::options().create(true).append(true).open(path).map(Stdio::from)
}

/// Has the keeper run a test of `program`, by the `plan` file, and relays its output.
pub(crate) fn ask(
    folder: &RunFolder,
    (program, plan): (&Path, &Path),
    name: &str,
    asked: Asked,
) -> Result<Judgement> {
    let (common, variables) = encode(plan, program).context("start", program)?;
    let stream = summon(folder, program)?;
    let converse = || {
        let job = variables.with(&Job { name: name.to_owned(), asked });
        frame::send_all(&stream, &[&common, &job])?;
        await_input(&stream)?;
        let mut replies = BufReader::new(&stream);
        loop {
            match frame::receive(&mut replies)?.split_first() {
                Some((&tag::STDOUT, bytes)) => print(Stream::Out, bytes),
                Some((&tag::STDERR, bytes)) => print(Stream::Err, bytes),
                Some((&tag::VERDICT, json)) => return Ok(serde_json::from_slice(json)?),
                Some((&tag::PLAIN_PASS, _)) => return Ok(Judgement::PLAIN_PASS),
                _ => return Err(io::Error::from(io::ErrorKind::InvalidData)),
            }
        }
    };
    converse().context(
        "get a verdict, as the run's keeper was killed or has ended, from",
        &socket(folder),
    )
}
