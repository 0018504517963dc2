//! Processes on Windows, where pipes cannot be polled and so have a thread each.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::windows::io::AsHandle;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use super::{Event, Kind, Stream};
use crate::{Context, Result, frame};

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn IsDebuggerPresent() -> i32;
}

#[derive(Debug)]
enum Arrival {
    Output(Stream, Vec<u8>),
    Message(Vec<u8>),
}

/// A child process whose output is relayed. It and its children are killed when it is dropped.
///
/// A worker's messages travel on its standard input and output, so all that it prints arrives
/// as standard error. It serves one test, and its output is whole once it has ended.
#[derive(Debug)]
pub struct Child {
    process: std::process::Child,
    arrivals: Receiver<Arrival>,
}

fn pump(mut pipe: impl Read + Send + 'static, stream: Stream, to: Sender<Arrival>) {
    std::thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = pipe.read(&mut buffer)
            && to.send(Arrival::Output(stream, buffer[..length].to_vec())).is_ok()
        {}
    });
}

impl Child {
    /// Starts `command`. With `merge`, both of its outputs arrive as one stream.
    pub fn spawn(mut command: Command, kind: Kind, merge: bool) -> io::Result<Self> {
        command.stdin(if kind == Kind::Worker { Stdio::piped() } else { Stdio::null() });
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (mut out, err) =
            process.stdout.take().zip(process.stderr.take()).ok_or(ErrorKind::BrokenPipe)?;
        let (to, arrivals) = channel();
        pump(err, if merge { Stream::Out } else { Stream::Err }, to.clone());
        match kind {
            Kind::Plain => pump(out, Stream::Out, to),
            Kind::Worker => drop(std::thread::spawn(move || {
                while let Ok(message) = frame::receive(&mut out)
                    && to.send(Arrival::Message(message)).is_ok()
                {}
            })),
        }
        Ok(Self { process, arrivals })
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Whether a worker's channel was still open at the last wait.
    pub fn is_listening(&self) -> bool {
        self.process.stdin.is_some()
    }

    /// Sends a message to a worker.
    pub fn send(&mut self, message: &[u8]) -> io::Result<()> {
        frame::send(self.process.stdin.as_mut().ok_or(ErrorKind::BrokenPipe)?, message)
    }

    /// Waits up to `limit` for something to happen, and hands output to `relay`.
    pub fn wait(
        &mut self,
        limit: Duration,
        relay: &mut dyn FnMut(Stream, &[u8]),
    ) -> io::Result<Event> {
        let status = self.process.try_wait()?;
        match self.arrivals.recv_timeout(limit) {
            Ok(Arrival::Message(message)) => return Ok(Event::Message(message)),
            Ok(Arrival::Output(stream, bytes)) => relay(stream, &bytes),
            Err(cause) => match status {
                Some(status) => return Ok(Event::Ended(status)),
                None if cause == RecvTimeoutError::Disconnected => {
                    std::thread::sleep(Duration::from_millis(1));
                }
                None => {}
            },
        }
        Ok(Event::Quiet)
    }

    /// Kills it and its children.
    pub fn kill(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            kill_tree(self.id());
            self.process.kill().ok();
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        self.process.wait().ok();
    }
}

fn kill_tree(pid: u32) {
    Command::new("taskkill").args(["/F", "/T", "/PID", &pid.to_string()]).output().ok();
}

/// A worker's end of the channel to the process that started it.
#[derive(Debug)]
pub struct Control {
    requests: Receiver<Vec<u8>>,
    replies: File,
}

impl Control {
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
            while let Ok(message) = frame::receive(&input)
                && to.send(message).is_ok()
            {}
            kill_tree(std::process::id());
            std::process::abort();
        });
        Ok(Self { requests, replies })
    }

    /// Does nothing: here a worker never outlives the other end, busy or not.
    pub fn set_busy(&self, _is_busy: bool) {}

    /// Sends a message.
    pub fn send(&mut self, message: &[u8]) -> io::Result<()> {
        frame::send(&self.replies, message)
    }

    /// Does nothing, since a worker here serves one test.
    pub fn linger(&self) {}

    /// Waits for a message.
    pub fn receive(&mut self) -> io::Result<Vec<u8>> {
        self.requests.recv().map_err(io::Error::other)
    }

    /// Does nothing: Windows kills a tree only together with its root.
    pub fn kill_children() {}
}

/// Does nothing, as Ctrl-C reaches every process of the console by itself.
pub fn ask_to_stop(_pid: u32) {}

/// Runs `command` and exits as it does. It returns only if that cannot be started.
pub fn replace_process(command: &mut Command) -> io::Error {
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// How a process ended: `ended with exit code: 0xc0000005`.
pub fn describe_exit(status: ExitStatus) -> String {
    format!("ended with {status}")
}

/// A folder in `parent`, or in the user's own folder for temporary files.
pub fn private_folder(parent: Option<PathBuf>) -> Result<PathBuf> {
    let folder = parent.unwrap_or_else(std::env::temp_dir).join("gpugate");
    std::fs::create_dir_all(&folder)
        .context("keep leases (GPUGATE_RUNTIME_DIR moves them) in", &folder)?;
    Ok(folder)
}

pub(super) fn parent_id() -> u32 {
    0
}

pub(super) fn may_exist(_pid: u32) -> bool {
    true
}

pub(super) fn is_debugged() -> bool {
    IsDebuggerPresent() != 0
}
