//! Doing many slow things at once.

use std::io::Write;
use std::panic::resume_unwind;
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

/// Hands `take` the `work` on each item in order, until that fails. Few results are held at once.
///
/// Each result is taken and dropped on the thread that made it: freeing a large one on another
/// thread would fight its maker for the allocator's lock.
pub fn stream<T: Sync, R, E: Send, F: FnMut(&mut R) + Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R, E> + Sync,
    take: F,
) -> Result<(), E> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_HELD);
    // `take` goes round a ring of threads. One that fails drops its link, which ends the others.
    let (mut senders, receivers): (Vec<_>, Vec<_>) = (0..threads).map(|_| mpsc::channel()).unzip();
    senders[0].send(take).ok();
    senders.rotate_left(1);
    std::thread::scope(|scope| {
        let start = |(first, (next, turns)): (usize, (mpsc::Sender<F>, mpsc::Receiver<F>))| {
            let work = &work;
            scope.spawn(move || {
                for result in items.iter().skip(first).step_by(threads).map(work) {
                    let Ok(mut take) = turns.recv() else { break };
                    let mut result = result?;
                    take(&mut result);
                    next.send(take).ok();
                }
                Ok(())
            })
        };
        let ring = Vec::from_iter(senders.into_iter().zip(receivers).enumerate().map(start));
        ring.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(|e| resume_unwind(e)))
    })
}
