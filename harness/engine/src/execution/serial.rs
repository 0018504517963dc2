//! `serial = "NAME"`: a lock for each name, which every process of the run sees.

use std::collections::BTreeSet;
use std::fs::File;
use std::time::Duration;

use gpugate_rules::Outcome;

use super::request::ExecRequest;
use crate::console::{Caller, Console};
use crate::files::{digest, open_lock};
use crate::sys;

const POLL_EVERY: Duration = Duration::from_millis(1);

/// Takes the locks of the request's names. They are taken before any device, and in order, so no two
/// tests can wait for each other.
pub(super) fn lock(
    request: &ExecRequest<'_>,
    console: &mut dyn Console,
) -> Result<Vec<File>, Outcome> {
    let earlier = request.preceded_by.iter().flat_map(|test| &test.serial);
    let names = BTreeSet::from_iter(request.plan.serial.iter().chain(earlier));
    let mut locks: Vec<File> = Vec::new();
    // A nested binary has no folder: the test that started it holds the locks.
    let Some(folder) = &request.suite.lock_folder else { return Ok(locks) };
    for name in names {
        // Under `cargo test` nothing else makes the folder. If that fails, so does the lock.
        sys::create_private(folder).ok();
        let lock = open_lock(&folder.join(format!("serial-{:x}.lock", digest(name))))
            .map_err(|error| Outcome::NotRun(format!("`serial` cannot be kept: {error}")))?;
        while lock.try_lock().is_err() {
            if console.caller() == Caller::Gone {
                return Err(Outcome::Interrupted);
            }
            std::thread::sleep(POLL_EVERY);
        }
        locks.push(lock);
    }
    Ok(locks)
}
