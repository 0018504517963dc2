//! A child process on Windows, where pipes cannot be polled and so have a thread each.

use std::io::{self, ErrorKind, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use serde::Serialize;

use super::basics::kill_tree;
use super::wiring::{ChildEvent, Outputs, Stream, Wiring};
use crate::wire::{self, Frame};

/// Does nothing, as a Windows console has no Ctrl-Z.
pub(crate) fn suspend_children_with_this_process() {}

#[derive(Debug)]
enum Arrival {
    Output(Stream, Vec<u8>),
    Message(Frame),
}

/// A child process whose output is relayed.
///
/// Messages travel on its standard input and output, so all that a worker prints arrives as
/// standard error. A worker serves one test, and its output is whole once it has ended.
#[derive(Debug)]
pub(crate) struct Child {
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
    pub fn spawn(command: &mut Command, wiring: Wiring, relayed: Outputs) -> io::Result<Self> {
        if wiring == Wiring::Channel {
            command.stdin(Stdio::piped());
        }
        if wiring == Wiring::Channel || relayed != Outputs::NotRelayed {
            command.stdout(Stdio::piped());
        }
        if matches!(relayed, Outputs::Separate | Outputs::Merged) {
            command.stderr(Stdio::piped());
        }
        let mut process = command.spawn()?;
        let (to, arrivals) = channel();
        if let Some(err) = process.stderr.take() {
            pump(
                err,
                if relayed == Outputs::Merged { Stream::Out } else { Stream::Err },
                to.clone(),
            );
        }
        match (process.stdout.take(), wiring) {
            (None, _) => {}
            (Some(out), Wiring::Plain) => pump(out, Stream::Out, to),
            (Some(mut out), Wiring::Channel) => drop(std::thread::spawn(move || {
                while let Ok(frame) = Frame::receive(&mut out)
                    && to.send(Arrival::Message(frame)).is_ok()
                {}
            })),
        }
        Ok(Self { process, arrivals })
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn is_listening(&self) -> bool {
        self.process.stdin.is_some()
    }

    pub fn send(&mut self, message: &impl Serialize, attachment: &[u8]) -> io::Result<()> {
        wire::send(self.process.stdin.as_mut().ok_or(ErrorKind::BrokenPipe)?, message, attachment)
    }

    /// Waits up to `limit` for something to happen, and hands output to `relay`.
    pub fn wait(
        &mut self,
        limit: Duration,
        relay: &mut dyn FnMut(Stream, &[u8]),
    ) -> io::Result<ChildEvent> {
        let status = self.process.try_wait()?;
        match self.arrivals.recv_timeout(limit) {
            Ok(Arrival::Message(message)) => return Ok(ChildEvent::Sent(message)),
            Ok(Arrival::Output(stream, bytes)) => relay(stream, &bytes),
            Err(cause) => match status {
                Some(status) => return Ok(ChildEvent::Ended(status)),
                None if cause == RecvTimeoutError::Disconnected => {
                    std::thread::sleep(Duration::from_millis(1));
                }
                None => {}
            },
        }
        Ok(ChildEvent::Quiet)
    }

    /// Kills it and its children.
    pub fn kill(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            kill_tree(self.id());
            self.process.kill().ok();
        }
    }

    /// Does nothing, as Ctrl-C reaches every process of the console by itself.
    pub fn ask_to_stop(&mut self) {}

    pub fn suspend(&mut self) {}

    pub fn resume(&mut self) {}
}
