//! A child process on Linux and macOS.
#![allow(unsafe_code)]

use std::io::{self, ErrorKind, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, Once};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, Signal};
use serde::Serialize;
use signal_hook::consts::SIGTSTP;

use super::basics::signal_all;
use super::inspect::descendants;
use super::wiring::{ChildEvent, Outputs, Stream, Wiring};
use crate::wire::{self, Frame};

const CHUNK: usize = 64 << 10;
/// The most that a pipe holds. Reading no more than that gets all that was written before now,
/// and cannot be kept going by a process that never stops writing.
const PIPE_CAPACITY: usize = 1 << 20;
/// A process that has nothing left to poll is looked at after ever longer pauses, between these.
const PAUSES: [Duration; 2] = [Duration::from_micros(125), Duration::from_millis(4)];

/// The children that lead a process group of their own, which the terminal's signals do not reach.
fn group_leaders() -> MutexGuard<'static, Vec<Pid>> {
    static LEADERS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
    LEADERS.lock().expect("no holder panics")
}

/// From now on, Ctrl-Z suspends this process's workers too, and they go on when it does.
pub(crate) fn suspend_children_with_this_process() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGTSTP]) else { return };
        std::thread::spawn(move || {
            for signal in signals.forever() {
                let leaders = group_leaders();
                leaders.iter().for_each(|&pid| _ = process::kill_process_group(pid, Signal::STOP));
                // This returns when the process is continued.
                signal_hook::low_level::emulate_default_handler(signal).ok();
                leaders.iter().for_each(|&pid| _ = process::kill_process_group(pid, Signal::CONT));
            }
        });
    });
}

/// A child process whose output is relayed.
#[derive(Debug)]
pub(crate) struct Child {
    process: std::process::Child,
    wiring: Wiring,
    channel: Option<UnixStream>,
    outputs: Vec<(Stream, PipeReader)>,
    buffer: Vec<u8>,
    pause: Duration,
    /// Once it has been reaped, its id may be another process's.
    is_reaped: bool,
}

impl Child {
    pub fn spawn(command: &mut Command, wiring: Wiring, relayed: Outputs) -> io::Result<Self> {
        let mut outputs = Vec::new();
        let mut pipe = |stream| {
            let (reader, writer) = io::pipe()?;
            rustix::io::ioctl_fionbio(&reader, true)?;
            outputs.push((stream, reader));
            io::Result::Ok(writer)
        };
        match relayed {
            Outputs::Separate => command.stdout(pipe(Stream::Out)?).stderr(pipe(Stream::Err)?),
            Outputs::Merged => {
                let both = pipe(Stream::Out)?;
                command.stdout(both.try_clone()?).stderr(both)
            }
            Outputs::StdoutOnly => command.stdout(pipe(Stream::Out)?),
            Outputs::NotRelayed => &mut *command,
        };
        let mut channel = None;
        if wiring == Wiring::Channel {
            let (ours, theirs) = UnixStream::pair()?;
            command.stdin(OwnedFd::from(theirs)).process_group(0);
            channel = Some(ours);
        } else {
            die_with_parent(command);
        }
        let process = command.spawn()?;
        if wiring == Wiring::Channel {
            group_leaders().push(Pid::from_child(&process));
        }
        let (buffer, pause) = (vec![0; CHUNK], PAUSES[0]);
        Ok(Self { process, wiring, channel, outputs, buffer, pause, is_reaped: false })
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Whether its channel was still open at the last wait.
    pub fn is_listening(&self) -> bool {
        self.channel.is_some()
    }

    pub fn send(&mut self, message: &impl Serialize, attachment: &[u8]) -> io::Result<()> {
        wire::send(self.channel.as_ref().ok_or(ErrorKind::BrokenPipe)?, message, attachment)
    }

    /// Waits up to `limit` for something to happen, and hands output to `relay`.
    pub fn wait(
        &mut self,
        mut limit: Duration,
        relay: &mut dyn FnMut(Stream, &[u8]),
    ) -> io::Result<ChildEvent> {
        let pipes = self.outputs.iter().map(|(_, pipe)| pipe.as_fd());
        let sources = self.channel.iter().map(AsFd::as_fd).chain(pipes);
        let mut sources: Vec<_> =
            sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        // A process closes its pipes and its channel a moment before it can be reaped.
        if sources.is_empty() || self.wiring == Wiring::Channel && self.channel.is_none() {
            limit = limit.min(self.pause);
            self.pause = PAUSES[1].min(self.pause * 2);
        }
        let limit = Timespec::try_from(limit).map_err(io::Error::other)?;
        rustix::io::retry_on_intr(|| poll(&mut sources, Some(&limit)))?;

        let has_message = !sources.first().is_none_or(|first| first.revents().is_empty());
        // The pipes are looked at after the channel, so what was printed before a message shows.
        let pipes = &sources[sources.len() - self.outputs.len()..];
        let has_output = pipes.iter().any(|pipe| !pipe.revents().is_empty());
        let mut event = ChildEvent::Quiet;
        if let Some(channel) = self.channel.as_ref().filter(|_| has_message) {
            match Frame::receive(channel) {
                Ok(frame) => event = ChildEvent::Sent(frame),
                Err(_) => self.channel = None,
            }
        } else if let Some(status) = self.process.try_wait()? {
            self.kill();
            self.is_reaped = true;
            group_leaders().retain(|&pid| pid != Pid::from_child(&self.process));
            // Its last message may have come between the poll and its end.
            let last = self.channel.take().filter(|channel| channel.set_nonblocking(true).is_ok());
            event = match last.map(|channel| Frame::receive(&channel)) {
                Some(Ok(frame)) => ChildEvent::Sent(frame),
                _ => ChildEvent::Ended(status),
            };
        }
        if has_output || self.is_reaped {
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
        if !self.is_reaped {
            signal_all(descendants(self.id()), Signal::KILL);
        }
        self.signal(Signal::KILL);
    }

    pub fn ask_to_stop(&mut self) {
        self.signal(Signal::TERM);
    }

    pub fn suspend(&mut self) {
        self.signal(Signal::STOP);
    }

    pub fn resume(&mut self) {
        self.signal(Signal::CONT);
    }

    fn signal(&mut self, signal: Signal) {
        if self.is_reaped {
            return;
        }
        if self.wiring == Wiring::Channel {
            process::kill_process_group(Pid::from_child(&self.process), signal).ok();
        }
        if matches!(self.process.try_wait(), Ok(None)) {
            signal_all(vec![self.id()], signal);
        }
    }
}

fn die_with_parent(_command: &mut Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call and allocates nothing, as is required after fork.
    unsafe {
        _command.pre_exec(|| Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?));
    }
}
