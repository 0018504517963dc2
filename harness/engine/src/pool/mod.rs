//! Worker processes: the executor that runs nearly every body.
//!
//! A [`BinaryPool`] turns a request into a job and waits for its result. The [`Dispatcher`], of which
//! a process has one, puts each event to the [`scheduler`](crate::scheduler) and carries out its
//! actions. Each worker is supervised by a thread of its own.

mod binary_pool;
mod dispatcher;
mod habits;
mod job;
mod launch;
mod process;
mod shared;
mod worker;

pub(crate) use binary_pool::BinaryPool;
pub(crate) use dispatcher::Dispatcher;
pub(crate) use launch::Launch;
#[cfg(unix)]
pub(crate) use launch::Surroundings;
pub(crate) use shared::SharedProcess;
