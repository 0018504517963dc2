//! A worker: a process of the test binary that holds contexts and runs one test at a time.

mod hygiene;
mod serve;
#[cfg_attr(not(target_os = "linux"), path = "threads_unseen.rs")]
mod threads;

pub(crate) use serve::main;
