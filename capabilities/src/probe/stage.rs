//! The parent's side of one child of the probe.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::child::{FLAG, Message, Request};
use super::{stack, system};

/// How long a child that has closed its pipe gets to show how it ended.
const DYING: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Deadline {
    start: Instant,
    limit: Duration,
}

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        Self { start: Instant::now(), limit }
    }

    fn left(self) -> Duration {
        self.limit.saturating_sub(self.start.elapsed())
    }
}

/// A child at work. If this is dropped before the child has answered, the child is killed.
pub struct Stage {
    running: io::Result<(Child, Receiver<String>)>,
    deadline: Deadline,
    answered: bool,
}

/// What a child reported.
pub struct Answer<R> {
    pub report: R,
    /// Why the report is incomplete, if it is.
    pub cut_short: Option<String>,
}

impl Stage {
    pub fn start(request: &Request, deadline: Deadline) -> Self {
        Self { running: spawn(request, deadline), deadline, answered: false }
    }

    /// Waits for the answer, but not for the child's exit, which costs the driver tens of
    /// milliseconds.
    pub fn finish<R: DeserializeOwned + Default>(mut self) -> Answer<R> {
        let mut report = R::default();
        let mut doing = "starting".to_owned();
        let cut_short = loop {
            let (child, lines) = match &mut self.running {
                Ok(running) => running,
                Err(error) => break Some(format!("the probe could not start: {error}")),
            };
            match lines.recv_timeout(self.deadline.left()).map(|line| serde_json::from_str(&line)) {
                Ok(Ok(Message::Doing(what))) => doing = what,
                Ok(Ok(Message::Partial(partial))) => report = partial,
                Ok(Ok(Message::Final(whole))) => {
                    report = whole;
                    break None;
                }
                Ok(Err(error)) => break Some(format!("the probe's answer was garbled: {error}")),
                Err(RecvTimeoutError::Timeout) => {
                    let limit = self.deadline.limit;
                    break Some(format!("the probe timed out after {limit:?} while {doing}"));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    break Some(format!("the probe crashed ({}) while {doing}", ending(child)));
                }
            }
        };
        self.answered = cut_short.is_none();
        Answer { report, cut_short }
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let gone = Err(io::ErrorKind::NotFound.into());
        let Ok((mut child, _)) = std::mem::replace(&mut self.running, gone) else { return };
        if !self.answered {
            // It can only fail if the child has already gone.
            let _ = child.kill();
        }
        // A child that is stuck in the driver outlives even a kill, so nobody waits for this thread.
        thread::spawn(move || child.wait());
    }
}

fn spawn(request: &Request, deadline: Deadline) -> io::Result<(Child, Receiver<String>)> {
    let (reader, writer) = io::pipe()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(FLAG).arg(serde_json::to_string(&(request, deadline.left()))?);
    command.stdin(writer).stdout(Stdio::null()).stderr(Stdio::null());
    match request {
        Request::Cuda { linger: true } => system::detach(&mut command),
        Request::UnmaskedCuda => _ = command.env_remove(stack::MASK),
        _ => {}
    }
    let child = command.spawn()?;
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    Ok((child, lines))
}

fn ending(child: &mut Child) -> String {
    let patience = Deadline::after(DYING);
    while !patience.left().is_zero() {
        if let Ok(Some(status)) = child.try_wait() {
            return status.to_string();
        }
        thread::sleep(Duration::from_millis(1));
    }
    "it closed its pipe".to_owned()
}
