//! The parent's side of one child of the probe. The caller supplies the processes.

use std::io;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::question::{Answer, ProbeUpdate, Question};

/// Starts child processes that call [`answer`](super::answer).
pub trait Launcher {
    /// Starts a child for this question, without waiting for it.
    fn launch(&self, question: &Question) -> io::Result<Box<dyn ProbeChild>>;
}

/// A child at work. Dropping it before its last update kills it.
pub trait ProbeChild {
    /// Waits up to `limit` for its next update.
    fn next_update(&mut self, limit: Duration) -> Result<ProbeUpdate, NoUpdate>;
}

/// Why a child sent no update.
#[derive(Debug)]
pub enum NoUpdate {
    /// The time ran out.
    TimedOut,
    /// It ended, in this way.
    Crashed(String),
}

/// A question that has been put to a child.
pub(super) struct Pending {
    child: io::Result<Box<dyn ProbeChild>>,
    began: Instant,
    limit: Duration,
}

impl Pending {
    pub fn ask(launcher: &dyn Launcher, question: &Question, limit: Duration) -> Self {
        Self { child: launcher.launch(question), began: Instant::now(), limit }
    }

    /// Waits for the answer, but not for the child's exit, which costs the driver tens of
    /// milliseconds.
    pub fn finish<R: DeserializeOwned + Default>(self) -> Answer<R> {
        let mut report = R::default();
        let cut_short = self.read_into(&mut report).err();
        Answer { report, cut_short }
    }

    fn read_into<R: DeserializeOwned>(self, report: &mut R) -> Result<(), String> {
        let mut child =
            self.child.map_err(|error| format!("the probe could not start: {error}"))?;
        let (mut doing, limit) = ("starting".to_owned(), self.limit);
        loop {
            let update = child.next_update(limit.saturating_sub(self.began.elapsed()));
            let update = update.map_err(|why| match why {
                NoUpdate::TimedOut => format!("the probe timed out after {limit:?} while {doing}"),
                NoUpdate::Crashed(how) => format!("the probe crashed ({how}) while {doing}"),
            })?;
            let is_final = matches!(update, ProbeUpdate::Final(_));
            match update {
                ProbeUpdate::Doing(what) => doing = what,
                ProbeUpdate::Partial(json) | ProbeUpdate::Final(json) => {
                    *report = serde_json::from_str(json.get())
                        .map_err(|error| format!("the probe's answer was garbled: {error}"))?;
                }
            }
            if is_final {
                return Ok(());
            }
        }
    }
}
