//! Slow work, with a line of progress every few seconds.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use rayon::prelude::*;

const PROGRESS_EVERY: Duration = Duration::from_secs(3);

/// Does `work`, and prints `label` while it lasts.
pub fn one<R: Send>(label: &str, work: impl Fn() -> R + Sync) -> R {
    map(label, &[()], |()| work()).remove(0)
}

/// Does `work` for each item on all cores, and prints `label` with a count while it lasts.
pub fn map<T: Sync, R: Send>(label: &str, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (done, start) = (&AtomicUsize::new(0), Instant::now());
    std::thread::scope(|scope| {
        // Dropping the sender ends the printing thread.
        let (_sender, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(PROGRESS_EVERY) == Err(RecvTimeoutError::Timeout) {
                let (seconds, done) = (start.elapsed().as_secs(), done.load(Ordering::Relaxed));
                match items.len() {
                    1 => writeln!(std::io::stderr(), "{label}: {seconds} s").ok(),
                    all => {
                        writeln!(std::io::stderr(), "{label}: {seconds} s, {done} of {all}").ok()
                    }
                };
            }
        });
        let results = items.par_iter().map(&work);
        results.inspect(|_| _ = done.fetch_add(1, Ordering::Relaxed)).collect()
    })
}
