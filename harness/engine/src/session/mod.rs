//! One start of a test binary: a listing, one test for nextest, or a whole libtest run.

mod binary;
mod client;
mod executors;
mod run;

pub use binary::{Executors, TestBinary};
pub use client::run_as_client;
pub use run::{FAILURE, or_failure, run_test_binary};
