//! Runs bodies, in whichever process holds the contexts.

#[cfg_attr(not(target_os = "linux"), path = "affinity_unset.rs")]
mod affinity;
pub(crate) mod copies;
mod ending;
mod execute;
mod leak;
pub(crate) mod panics;

pub use ending::{FactResult, TestResult, skip};
pub(crate) use execute::execute;
