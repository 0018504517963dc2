//! Runs bodies, in whichever process holds the contexts.

pub(crate) mod copies;
mod ending;
mod execute;
mod leak;
pub(crate) mod panics;

pub use ending::{FactResult, TestResult, skip};
pub(crate) use execute::{execute, execute_beside_others};
