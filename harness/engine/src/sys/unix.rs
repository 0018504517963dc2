//! Processes on Linux and macOS.
#![allow(unsafe_code)]

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, Signal};

use super::inspect::descendants;
use super::{Event, Kind, Stream};
use crate::{Context, Result, frame};

const CHUNK: usize = 64 << 10;
/// The most that a pipe holds. Reading no more than that gets all that was written before now,
/// and cannot be kept going by a process that never stops writing.
const PIPE_CAPACITY: usize = 1 << 20;

/// How long an idle worker whose pool has gone gets to exit by itself, running its exit handlers.
const EXIT_GRACE: Duration = Duration::from_secs(1);

/// A little more than a pool takes to answer a worker with the next test.
const LINGER: Duration = Duration::from_micros(300);

static IS_BUSY: AtomicBool = AtomicBool::new(false);

/// A child process whose output is relayed. It and its children are killed when it is dropped.
#[derive(Debug)]
pub struct Child {
    process: std::process::Child,
    kind: Kind,
    control: Option<UnixStream>,
    outputs: Vec<(Stream, PipeReader)>,
    buffer: Vec<u8>,
    has_ended: bool,
}

impl Child {
    /// Starts `command`. With `merge`, both of its outputs arrive as one stream, in their order.
    pub fn spawn(mut command: Command, kind: Kind, merge: bool) -> io::Result<Self> {
        let (out, out_writer) = io::pipe()?;
        let mut outputs = vec![(Stream::Out, out)];
        if merge {
            command.stderr(out_writer.try_clone()?);
        } else {
            let (err, err_writer) = io::pipe()?;
            outputs.push((Stream::Err, err));
            command.stderr(err_writer);
        }
        command.stdout(out_writer);
        outputs.iter().try_for_each(|(_, pipe)| rustix::io::ioctl_fionbio(pipe, true))?;
        let mut control = None;
        if kind == Kind::Worker {
            let (ours, theirs) = UnixStream::pair()?;
            command.stdin(OwnedFd::from(theirs)).process_group(0);
            control = Some(ours);
        } else {
            die_with_parent(command.stdin(Stdio::null()));
        }
        let process = command.spawn()?;
        Ok(Self { process, kind, control, outputs, buffer: vec![0; CHUNK], has_ended: false })
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Whether a worker's channel was still open at the last wait.
    pub fn is_listening(&self) -> bool {
        self.control.is_some()
    }

    /// Sends a message to a worker.
    pub fn send(&mut self, message: &[u8]) -> io::Result<()> {
        frame::send(self.control.as_ref().ok_or(ErrorKind::BrokenPipe)?, message)
    }

    /// Waits up to `limit` for something to happen, and hands output to `relay`.
    pub fn wait(
        &mut self,
        limit: Duration,
        relay: &mut dyn FnMut(Stream, &[u8]),
    ) -> io::Result<Event> {
        let pipes = self.outputs.iter().map(|(_, pipe)| pipe.as_fd());
        let sources = self.control.iter().map(AsFd::as_fd).chain(pipes);
        let mut sources: Vec<_> =
            sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        // A process closes its channels a moment before it can be reaped.
        let is_ending = sources.is_empty() || self.kind == Kind::Worker && self.control.is_none();
        let limit = if is_ending { limit.min(Duration::from_micros(250)) } else { limit };
        let limit = Timespec::try_from(limit).map_err(io::Error::other)?;
        rustix::io::retry_on_intr(|| poll(&mut sources, Some(&limit)))?;

        let has_message = !sources.first().is_none_or(|first| first.revents().is_empty());
        // The pipes are looked at after the channel, so what was printed before a message shows.
        let pipes = &sources[sources.len() - self.outputs.len()..];
        let has_output = pipes.iter().any(|pipe| !pipe.revents().is_empty());
        let mut event = Event::Quiet;
        if let Some(control) = self.control.as_ref().filter(|_| has_message) {
            match frame::receive(control) {
                Ok(message) => event = Event::Message(message),
                Err(_) => self.control = None,
            }
        } else if let Some(status) = self.process.try_wait()? {
            self.kill();
            self.has_ended = true;
            // Its last message may have come between the poll and its end.
            let last = self.control.take().filter(|control| control.set_nonblocking(true).is_ok());
            event = match last.map(|control| frame::receive(&control)) {
                Some(Ok(message)) => Event::Message(message),
                _ => Event::Ended(status),
            };
        }
        if has_output || self.has_ended {
            self.drain(relay);
        }
        Ok(event)
    }

    fn drain(&mut self, relay: &mut dyn FnMut(Stream, &[u8])) {
        let buffer = &mut self.buffer;
        self.outputs.retain_mut(|(stream, pipe)| {
            for _ in 0..PIPE_CAPACITY / CHUNK {
                match pipe.read(buffer) {
                    Ok(0) => return false,
                    Ok(length) => relay(*stream, &buffer[..length]),
                    Err(_) => break,
                }
            }
            true
        });
    }

    /// Kills it and its children, without waiting for them.
    pub fn kill(&mut self) {
        // Once it is reaped, its id may be another's.
        if self.has_ended {
            return;
        }
        kill_all(descendants(self.id()));
        if self.kind == Kind::Worker {
            process::kill_process_group(Pid::from_child(&self.process), Signal::KILL).ok();
        }
        self.process.kill().ok();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        // A process that is stuck in the driver may never end, and must not hang its reaper.
        for _ in 0..10_000 {
            if !matches!(self.process.try_wait(), Ok(None)) {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

fn kill_all(pids: Vec<u32>) {
    for pid in pids.into_iter().filter_map(|pid| Pid::from_raw(pid as i32)) {
        // It may have ended by itself.
        process::kill_process(pid, Signal::KILL).ok();
    }
}

fn die_with_parent(_command: &mut Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call and allocates nothing, as is required after fork.
    unsafe {
        _command.pre_exec(|| Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?));
    }
}

/// A worker's end of the channel to the process that started it.
#[derive(Debug)]
pub struct Control(UnixStream);

impl Control {
    /// Takes the channel off standard input, so that neither bodies nor their children get it.
    /// From now on, the process and its children die when the other end is closed.
    pub fn take() -> io::Result<Self> {
        let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        // Orphans then come to this process, where they are seen and killed.
        #[cfg(target_os = "linux")]
        process::set_child_subreaper(Some(process::getpid())).ok();

        let watched = stream.try_clone()?;
        std::thread::Builder::new().name("gpugate-watch".into()).spawn(move || {
            // A hang-up is reported unasked, except on macOS.
            let asked = if cfg!(target_os = "macos") { PollFlags::HUP } else { PollFlags::empty() };
            rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&watched, asked)], None)).ok();
            if !IS_BUSY.load(Ordering::SeqCst) {
                std::thread::sleep(EXIT_GRACE);
            }
            Self::kill_children();
            process::kill_current_process_group(Signal::KILL).ok();
        })?;
        Ok(Self(stream))
    }

    /// Says whether a test's code may be running, which must not outlive the other end at all.
    pub fn set_busy(&self, is_busy: bool) {
        IS_BUSY.store(is_busy, Ordering::SeqCst);
    }

    /// Sends a message.
    pub fn send(&mut self, message: &[u8]) -> io::Result<()> {
        frame::send(&self.0, message)
    }

    /// Stays awake for a moment, or until a message comes. A thread that sleeps may wake on
    /// another processor, with cold caches.
    pub fn linger(&self) {
        let (began, mut channel) = (Instant::now(), [PollFd::new(&self.0, PollFlags::IN)]);
        while poll(&mut channel, Some(&Timespec::default())) == Ok(0) && began.elapsed() < LINGER {
            std::hint::spin_loop();
        }
    }

    /// Waits for a message.
    pub fn receive(&mut self) -> io::Result<Vec<u8>> {
        await_input(&self.0)?;
        frame::receive(&self.0)
    }

    /// Kills every process below this one, even those that left its process group.
    pub fn kill_children() {
        kill_all(descendants(std::process::id()));
    }
}

/// Sleeps until `socket` can be read. A plain read is also woken, for nothing, when the other end
/// takes what was sent to it.
pub fn await_input(socket: &UnixStream) -> io::Result<()> {
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(socket, PollFlags::IN)], None))?;
    Ok(())
}

/// Asks a child to end.
pub fn ask_to_stop(pid: u32) {
    // It may have ended by itself.
    Pid::from_raw(pid as i32).map(|pid| process::kill_process(pid, Signal::TERM));
}

/// Has `command` take this process's place. It returns only if that cannot be started.
pub fn replace_process(command: &mut Command) -> io::Error {
    command.exec()
}

/// How a process ended: `was killed by SIGSEGV`.
pub fn describe_exit(status: ExitStatus) -> String {
    let text = status.to_string();
    let signal = text.split_once('(').and_then(|(_, rest)| rest.split_once(')'));
    match (status.code(), signal) {
        (Some(code), _) => format!("exited with status {code}"),
        (None, Some((name, _))) => format!("was killed by {name}"),
        (None, None) => format!("was killed by signal {}", status.signal().unwrap_or(0)),
    }
}

/// This user's own folder in `parent`, or in `/tmp`. No one else can enter it.
pub fn private_folder(parent: Option<PathBuf>) -> Result<PathBuf> {
    let user = process::geteuid().as_raw();
    let folder = parent.unwrap_or_else(|| "/tmp".into()).join(format!("gpugate-{user}"));
    let made = folder.symlink_metadata().or_else(|_| {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        folder.symlink_metadata()
    });
    let checked =
        made.and_then(|it| match it.is_dir() && it.uid() == user && it.mode() & 0o077 == 0 {
            true => Ok(()),
            false => Err(io::Error::other("it is not a folder that this user alone can enter")),
        });
    checked.context("keep leases and sockets (GPUGATE_RUNTIME_DIR moves them) in", &folder)?;
    Ok(folder)
}

pub(super) fn parent_id() -> u32 {
    std::os::unix::process::parent_id()
}

pub(super) fn may_exist(pid: u32) -> bool {
    let answer = Pid::from_raw(pid as i32).map(process::test_kill_process);
    answer != Some(Err(rustix::io::Errno::SRCH))
}

pub(super) fn is_debugged() -> bool {
    false
}
