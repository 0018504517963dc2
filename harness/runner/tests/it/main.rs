//! Drives fixture crates through the real nextest and `cargo test`, on the fake driver.
#![cfg(target_os = "linux")]

mod expect;
mod verdicts;
