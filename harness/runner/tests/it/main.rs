//! Drives fixture crates through the real nextest and `cargo test`, on the fake driver.
#![cfg(target_os = "linux")]

mod compile_errors;
mod custom_facts;
mod devices;
mod expect;
mod false_passes;
mod isolation;
mod killing;
mod libtest_flags;
mod manual;
mod nesting;
mod settings;
mod sharing;
mod suspending;
mod threads;
mod tools;
mod verdicts;
mod watch;
mod workspaces;
