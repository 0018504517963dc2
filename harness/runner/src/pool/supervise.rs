//! Watches a child process while it runs a test.

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use gpugate_engine::sys::{Child, Event, describe_exit};
use gpugate_rules::{Failure, Outcome};

use crate::console::{Console, Tail};

/// How soon it is noticed that no one waits for the test any more.
const CHECK_EVERY: Duration = Duration::from_millis(50);

/// Why a child sent no message. It is dead, or has been killed.
pub(crate) enum Stop {
    Ended(ExitStatus),
    TimedOut(Duration),
    Interrupted,
    Lost(std::io::Error),
}

/// Relays the child's output until it sends a message, or stops.
pub(crate) fn supervise(
    child: &mut Child,
    limit: Option<Duration>,
    console: &mut dyn Console,
) -> Result<Vec<u8>, Stop> {
    let began = Instant::now();
    let mut checked = began;
    let stop = loop {
        let left = limit.map_or(CHECK_EVERY, |limit| limit.saturating_sub(began.elapsed()));
        match child.wait(left.min(CHECK_EVERY), &mut |stream, bytes| console.output(stream, bytes))
        {
            Ok(Event::Message(message)) => return Ok(message),
            Ok(Event::Ended(status)) => break Stop::Ended(status),
            Ok(Event::Quiet) => {}
            Err(error) => break Stop::Lost(error),
        }
        if let Some(limit) = limit.filter(|_| left.is_zero()) {
            break Stop::TimedOut(limit);
        }
        if checked.elapsed() >= CHECK_EVERY {
            checked = Instant::now();
            if console.is_gone() {
                break Stop::Interrupted;
            }
        }
    };
    child.kill();
    Err(stop)
}

impl Stop {
    /// The outcome of a test whose process stopped so `when` it did, having printed `tail`.
    pub fn outcome(self, when: &str, tail: &Tail<'_>) -> Outcome {
        match self {
            Self::Ended(status) => {
                let what = format!("the test's process {} {when}", describe_exit(status));
                Outcome::Failed(Failure::Crash, tail.last_words(&what))
            }
            Self::TimedOut(limit) => {
                let what = format!("the test timed out after {limit:?} {when}");
                Outcome::Failed(Failure::Timeout, tail.last_words(&what))
            }
            Self::Interrupted => Outcome::Interrupted,
            Self::Lost(error) => Outcome::NotRun(format!("lost the test's process: {error}")),
        }
    }
}
