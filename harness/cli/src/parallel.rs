//! Doing many slow things at once.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const PROGRESS_EVERY: Duration = Duration::from_secs(3);
const MOST_HELD: usize = 6;

/// `work`, with word of `task` if it takes a while.
pub fn one<R: Send>(task: &str, work: impl Fn() -> R + Sync) -> R {
    map(task, &[()], |()| work()).remove(0)
}

/// `work` done on each item, on every core. If that takes a while, says how far `task` has come.
pub fn map<T: Sync, R: Send>(task: &str, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let (next, (sender, receiver)) = (&AtomicUsize::new(0), mpsc::channel());
    let mut done = Vec::with_capacity(items.len());
    std::thread::scope(|scope| {
        for sender in vec![sender; cores.min(items.len())] {
            let work = &work;
            scope.spawn(move || {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                let mut mine = indices.map_while(|index| Some((index, work(items.get(index)?))));
                mine.try_for_each(|result| sender.send(result)).ok();
            });
        }
        let (began, mut told) = (Instant::now(), Instant::now());
        loop {
            match receiver.recv_timeout(PROGRESS_EVERY.saturating_sub(told.elapsed())) {
                Ok(result) => done.push(result),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {
                    let share =
                        (items.len() > 1).then(|| format!(", {} of {}", done.len(), items.len()));
                    let (seconds, share) = (began.elapsed().as_secs(), share.unwrap_or_default());
                    writeln!(std::io::stderr(), "{task}: {seconds} s{share}").ok();
                    told = Instant::now();
                }
            }
        }
    });
    done.sort_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Hands `take` the `work` on each item in order, until it fails. Few results are held at once.
pub fn stream<T: Sync, R: Send, E>(
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).clamp(2, MOST_HELD);
    std::thread::scope(|scope| {
        let start = |first| {
            let (work, (sender, receiver)) = (&work, mpsc::sync_channel(0));
            let mut mine = items.iter().skip(first).step_by(threads);
            scope.spawn(move || mine.try_for_each(|item| sender.send(work(item)).ok()));
            receiver
        };
        let receivers = Vec::from_iter((0..threads).map(start));
        receivers.iter().cycle().map_while(|receiver| receiver.recv().ok()).try_for_each(&mut take)
    })
}
