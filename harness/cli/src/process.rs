//! Starting other programs, and stopping them when this one is told to stop.

use std::fmt;
use std::path::Path;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gpugate_engine::sys::{self, describe_exit};
use signal_hook::consts::{SIGINT, SIGTERM};

/// Ctrl-C reaches the children too, and nextest takes a second signal as an order to kill its
/// tests at once. So a signal is passed on only to those that are still there after this long.
const GRACE: Duration = Duration::from_secs(2);

static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static CHILDREN: Mutex<Vec<u32>> = Mutex::new(Vec::new());

fn children() -> MutexGuard<'static, Vec<u32>> {
    CHILDREN.lock().expect("no holder panics")
}

/// From now on, a request to stop ends this process's children and not the process itself.
pub fn outlive_interruptions() -> Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(signal, SIGNAL.clone(), signal as usize)?;
    }
    std::thread::spawn(|| {
        while interruption().is_none() {
            std::thread::sleep(Duration::from_millis(100));
        }
        loop {
            std::thread::sleep(GRACE);
            children().iter().copied().for_each(sys::ask_to_stop);
        }
    });
    Ok(())
}

/// The exit code that a shell would give for the signal that this process got, if it got one.
pub fn interruption() -> Option<u8> {
    Some(SIGNAL.load(Ordering::SeqCst) as u8).filter(|signal| *signal != 0).map(|s| 128 + s)
}

/// Runs a command to its end.
pub fn wait_for(command: &mut Command) -> Result<Output> {
    ensure!(interruption().is_none(), "interrupted");
    tracing::debug!(?command, "starting");
    let child = command.spawn();
    let child =
        child.with_context(|| format!("cannot start {}", command.get_program().display()))?;
    let id = child.id();
    children().push(id);
    let output = child.wait_with_output();
    children().retain(|other| *other != id);
    Ok(output?)
}

/// What a command prints, if it succeeds. Its stderr is shown only if it does not.
pub fn capture(command: &mut Command) -> Result<Vec<u8>> {
    capture_aloud(command.stderr(Stdio::piped()))
}

/// Like [`capture`], for a command whose progress the user should see.
pub fn capture_aloud(command: &mut Command) -> Result<Vec<u8>> {
    let Output { status, stdout, stderr } =
        wait_for(command.stdin(Stdio::null()).stdout(Stdio::piped()))?;
    let program = Path::new(command.get_program()).file_stem().unwrap_or_default().display();
    let stderr = String::from_utf8_lossy(&stderr).into_owned();
    ensure!(status.success(), Failed { program: program.to_string(), status, stderr });
    Ok(stdout)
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
