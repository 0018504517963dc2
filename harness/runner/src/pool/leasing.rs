//! Waits for a lease.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use gpugate_engine::{Demand, Lease, Ledger};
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

/// How the devices stand. A keeper has a pool for each binary, and they share one look.
pub(super) fn recent_demand(ledger: &Ledger) -> HashMap<String, Demand> {
    static LAST: Mutex<Option<(Instant, HashMap<String, Demand>)>> = Mutex::new(None);
    let mut last = LAST.lock().expect("no holder panics");
    last.take_if(|(time, _)| time.elapsed() >= super::TICK);
    // A ledger that cannot be read fails the next test that needs a lease.
    last.get_or_insert_with(|| (Instant::now(), ledger.demand().unwrap_or_default())).1.clone()
}

/// The lease that `order` needs, if it takes any device. `holder` is who others see holding it.
pub(crate) fn lease(
    ledger: &Ledger,
    order: &Order<'_>,
    holder: &str,
    console: &mut dyn Console,
) -> Result<Option<Lease>, Outcome> {
    // A nested binary would wait for the very body that waits for it.
    if !order.takes_devices() || order.header.is_nested {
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
        wait.mention(console, || ticket.blockers().unwrap_or_default());
        // Each look reads the whole ledger, and a claim far back has contexts to wait for.
        std::thread::sleep(super::TICK * (1 + 2 * ticket.ahead().min(50) as u32));
        if console.is_gone() {
            return Err(Outcome::Interrupted);
        }
        claimed = ticket.poll().map_err(failed)?;
    }
}
