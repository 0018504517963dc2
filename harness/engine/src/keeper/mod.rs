//! The keeper: one process for each nextest run, which holds the run's workers.
//!
//! nextest starts a process for each test. That client hands its test to the keeper over a socket
//! in the run folder, and relays the output and the verdict. The first process that finds no
//! keeper starts one, and it ends with the run.

mod binary;
mod client;
mod messages;
mod server;
mod surroundings;

pub use client::finish_run;
pub(crate) use client::{ask, connect};
pub(crate) use server::serve;
