//! Starting other programs, and stopping them when this one is told to stop.

use std::env::consts::EXE_EXTENSION;
use std::fmt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gpugate_engine::sys::{Outputs, Wiring, describe_exit};
use gpugate_engine::{Captured, Stop, Supervisor};
use signal_hook::consts::{SIGINT, SIGTERM};

/// Ctrl-C reaches the children too, and nextest takes a second signal as an order to kill its
/// tests at once. So a signal is passed on only to a child that is still there after this long.
const GRACE: Duration = Duration::from_secs(2);
const CHECK_EVERY: Duration = Duration::from_millis(100);

static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// From now on, a request to stop ends this process's children and not the process itself.
pub fn outlive_interruptions() -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(signal, SIGNAL.clone(), signal as usize)?;
    }
    Ok(())
}

/// The exit code that a shell would give for the signal that this process got, if it got one.
pub fn interruption() -> Option<u8> {
    Some(SIGNAL.load(Ordering::SeqCst) as u8).filter(|signal| *signal != 0).map(|s| 128 + s)
}

/// Whether there is a program at this path, or on the `PATH` if it is a bare name.
pub fn is_installed(program: &Path) -> bool {
    let exists = |file: &Path| file.is_file() || file.with_added_extension(EXE_EXTENSION).is_file();
    let path = std::env::var_os("PATH").unwrap_or_default();
    match program.components().count() {
        1 => std::env::split_paths(&path).any(|folder| exists(&folder.join(program))),
        _ => exists(program),
    }
}

fn supervise(command: Command, outputs: Outputs, captured: &mut Captured) -> Result<ExitStatus> {
    ensure!(interruption().is_none(), "interrupted");
    tracing::debug!(?command, "starting");
    let cannot_start = format!("cannot start {}", command.get_program().display());
    let mut child = Supervisor::spawn(command, Wiring::Plain, outputs).context(cannot_start)?;
    loop {
        let is_interrupted = interruption().is_some();
        match child.wait(Some(if is_interrupted { GRACE } else { CHECK_EVERY }), captured) {
            Stop::Ended(status) => return Ok(status),
            Stop::Lost(error) => return Err(error.into()),
            Stop::TimedOut(_) | Stop::Interrupted if is_interrupted => child.ask_to_stop(),
            Stop::TimedOut(_) | Stop::Interrupted => {}
        }
    }
}

/// Runs a command to its end, with this process's input and outputs.
pub fn wait_for(command: Command) -> Result<ExitStatus> {
    supervise(command, Outputs::NotRelayed, &mut Captured::default())
}

/// What a command prints, if it succeeds. Its stderr is shown only if it does not.
pub fn capture(command: Command) -> Result<Vec<u8>> {
    stdout_of(command, Outputs::Separate)
}

/// Like [`capture`], for a command whose progress the user should see.
pub fn capture_aloud(command: Command) -> Result<Vec<u8>> {
    stdout_of(command, Outputs::StdoutOnly)
}

fn stdout_of(mut command: Command, outputs: Outputs) -> Result<Vec<u8>> {
    let program = Path::new(command.get_program()).file_stem().unwrap_or_default();
    let (program, mut captured) = (program.display().to_string(), Captured::default());
    command.stdin(Stdio::null());
    let status = supervise(command, outputs, &mut captured)?;
    let stderr = String::from_utf8_lossy(&captured.stderr).into_owned();
    ensure!(status.success(), Failed { program, status, stderr });
    Ok(captured.stdout)
}

/// The code to exit with after a child has ended so.
pub fn exit_code(status: ExitStatus) -> u8 {
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    code.or_else(interruption).unwrap_or(1)
}

/// A program that did not succeed.
#[derive(Debug)]
pub struct Failed {
    program: String,
    pub status: ExitStatus,
    stderr: String,
}

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.program, describe_exit(self.status))?;
        self.stderr.trim_end().lines().try_for_each(|line| write!(f, "\n{line}"))
    }
}

impl std::error::Error for Failed {}
