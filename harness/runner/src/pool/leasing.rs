//! Waits for a lease.

use std::time::{Duration, Instant};

use gpugate_exec::{Lease, Ledger};
use gpugate_rules::Outcome;

use crate::conduct::Order;
use crate::console::Console;

/// Tells the user, now and then, what a test is waiting for.
pub(crate) struct LongWait {
    began: Instant,
    next: Duration,
}

impl LongWait {
    pub fn new() -> Self {
        Self { began: Instant::now(), next: Duration::from_secs(5) }
    }

    pub fn mention(&mut self, console: &mut dyn Console, holders: impl FnOnce() -> Vec<String>) {
        if self.began.elapsed() < self.next {
            return;
        }
        let (seconds, holders) = (self.next.as_secs(), holders());
        if !holders.is_empty() {
            let holders = holders.join(", ");
            console.notice(&format!("waited {seconds} s so far for a GPU, held by {holders}"));
        }
        self.next *= 3;
    }
}

/// The lease that `order` needs, if it takes any device. `holder` is who others see holding it.
pub(crate) fn lease(
    ledger: &Ledger,
    order: &Order<'_>,
    holder: &str,
    console: &mut dyn Console,
) -> Result<Option<Lease>, Outcome> {
    if !order.takes_devices() {
        return Ok(None);
    }
    let failed = |error| Outcome::NotRun(format!("cannot lease a GPU: {error}"));
    let mut claimed = ledger.claim(order.claim(holder)).map_err(failed)?;
    let mut wait = LongWait::new();
    loop {
        let ticket = match claimed {
            Ok(lease) => return Ok(Some(lease)),
            Err(ticket) => ticket,
        };
        if console.is_gone() {
            return Err(Outcome::Interrupted);
        }
        wait.mention(console, || ticket.blockers().unwrap_or_default());
        std::thread::sleep(super::TICK);
        claimed = ticket.poll().map_err(failed)?;
    }
}
