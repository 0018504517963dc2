//! The one way in which gpugate watches a child process: a worker, a plain test, a child of the
//! probe, cargo or nextest.

use std::io;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use gpugate_rules::{Failure, Outcome};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::console::{CHECK_EVERY, Caller, Console, Tail};
use crate::sys::{Child, ChildEvent, Outputs, Wiring, describe_exit};

/// Counts time, except while this process is suspended. It must be read at least every
/// [`Stopwatch::LONGEST_STEP`], since it takes any longer gap for a suspension.
#[derive(Debug)]
pub struct Stopwatch {
    last_read: Instant,
    counted: Duration,
}

impl Stopwatch {
    /// The longest gap between two readings that is counted in full.
    pub const LONGEST_STEP: Duration = Duration::from_millis(200);

    /// Starts counting.
    pub fn start() -> Self {
        Self { last_read: Instant::now(), counted: Duration::ZERO }
    }

    /// The time counted so far.
    pub fn read(&mut self) -> Duration {
        let before = std::mem::replace(&mut self.last_read, Instant::now());
        self.counted += (self.last_read - before).min(Self::LONGEST_STEP);
        self.counted
    }
}

/// Why a child sent no message.
#[derive(Debug)]
pub enum Stop {
    /// It ended.
    Ended(ExitStatus),
    /// It is still running after this time limit.
    TimedOut(Duration),
    /// It is still running, and the caller has gone.
    Interrupted,
    /// It cannot be watched or understood.
    Lost(io::Error),
}

/// A child process. Dropping this kills the child and its descendants, without waiting for them.
#[derive(Debug)]
pub struct Supervisor {
    /// None only while this is being dropped.
    child: Option<Child>,
    is_released: bool,
}

impl Supervisor {
    /// Starts `command`. It is taken by value, as it holds the child's ends of the pipes open.
    pub fn spawn(mut command: Command, wiring: Wiring, outputs: Outputs) -> io::Result<Self> {
        tracing::trace!(program = ?command.get_program(), "starting a process");
        let child = Child::spawn(&mut command, wiring, outputs)?;
        Ok(Self { child: Some(child), is_released: false })
    }

    fn child(&mut self) -> &mut Child {
        self.child.as_mut().expect("it has not been dropped")
    }

    pub(crate) fn id(&mut self) -> u32 {
        self.child().id()
    }

    /// Sends a message. If the child has died, the next wait says how.
    pub(crate) fn send(&mut self, message: &impl Serialize, attachment: &[u8]) {
        self.child().send(message, attachment).ok();
    }

    /// A way to send to it while another thread waits on it.
    pub(crate) fn sender(&mut self) -> io::Result<Box<dyn io::Write + Send>> {
        self.child().sender()
    }

    /// Relays the child's output until it sends a message or stops. While the caller is suspended
    /// the child is too, and that time does not count towards `limit`.
    pub(crate) fn receive<T: DeserializeOwned>(
        &mut self,
        limit: Option<Duration>,
        console: &mut dyn Console,
    ) -> Result<T, Stop> {
        let (mut stopwatch, mut checked) = (Stopwatch::start(), Instant::now());
        loop {
            let left = limit.map_or(CHECK_EVERY, |limit| limit.saturating_sub(stopwatch.read()));
            let mut relay = |stream, bytes: &[u8]| console.output(stream, bytes);
            match self.child().wait(left.min(CHECK_EVERY), &mut relay).map_err(Stop::Lost)? {
                ChildEvent::Sent(frame) => return frame.message().map_err(Stop::Lost),
                ChildEvent::Ended(status) => return Err(Stop::Ended(status)),
                ChildEvent::Quiet => {}
            }
            if let Some(limit) = limit.filter(|_| left.is_zero()) {
                return Err(Stop::TimedOut(limit));
            }
            if checked.elapsed() >= CHECK_EVERY {
                self.follow_caller(console)?;
                checked = Instant::now();
            }
        }
    }

    fn follow_caller(&mut self, console: &mut dyn Console) -> Result<(), Stop> {
        match console.caller() {
            Caller::Waiting => Ok(()),
            Caller::Gone => Err(Stop::Interrupted),
            Caller::Suspended => {
                self.child().suspend();
                let resumed = console.until_resumed();
                self.child().resume();
                resumed.map_err(|_| Stop::Interrupted)
            }
        }
    }

    /// Relays the output of a child that should send no message, until it stops.
    pub fn wait(&mut self, limit: Option<Duration>, console: &mut dyn Console) -> Stop {
        let unexpected = |_| Stop::Lost(io::Error::other("it sent an unexpected message"));
        self.receive::<serde::de::IgnoredAny>(limit, console).map_or_else(|stop| stop, unexpected)
    }

    /// Whether it is alive and listening, and has printed nothing since the last wait.
    pub(crate) fn is_quiet(&mut self) -> bool {
        let mut has_printed = false;
        let event = self.child().wait(Duration::ZERO, &mut |_, _| has_printed = true);
        matches!(event, Ok(ChildEvent::Quiet)) && !has_printed && self.child().is_listening()
    }

    /// Sends it SIGTERM.
    pub fn ask_to_stop(&mut self) {
        self.child().ask_to_stop();
    }

    /// Kills it and its descendants, without waiting for them.
    pub(crate) fn kill(&mut self) {
        self.child().kill();
    }

    /// Lets it end by itself, even after this has been dropped.
    pub(crate) fn release(&mut self) {
        self.is_released = true;
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        let Some(mut child) = self.child.take() else { return };
        if !self.is_released {
            child.kill();
        }
        let mut has_ended = move |limit| {
            matches!(child.wait(limit, &mut |_, _| ()), Ok(ChildEvent::Ended(_)) | Err(_))
        };
        // A process that is stuck in the driver may never end, so no caller waits to reap it.
        if !has_ended(Duration::ZERO) {
            std::thread::spawn(move || while !has_ended(CHECK_EVERY) {});
        }
    }
}

impl Stop {
    /// The outcome of a test whose process stopped `when` it did, having printed `tail`.
    pub(crate) fn outcome(self, when: &str, tail: &Tail<'_>) -> Outcome {
        match self {
            Self::Ended(status) => {
                let what = format!("the test's process {} {when}", describe_exit(status));
                Outcome::Failed(Failure::Crash, tail.with_last_lines(&what))
            }
            Self::TimedOut(limit) => {
                let what = format!("the test timed out after {limit:?} {when}");
                Outcome::Failed(Failure::Timeout, tail.with_last_lines(&what))
            }
            Self::Interrupted => Outcome::Interrupted,
            Self::Lost(error) => Outcome::NotRun(format!("lost the test's process: {error}")),
        }
    }
}
