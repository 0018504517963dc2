//! Drives fixture crates through the real nextest and `cargo test`, on the fake driver.
#![cfg(target_os = "linux")]

mod compile_errors;
mod custom_facts;
mod devices;
mod drop_in;
mod evidence;
mod exits;
mod expect;
mod false_passes;
mod habits;
mod health;
mod isolation;
mod killing;
mod libtest_flags;
mod manual;
mod memory;
mod nesting;
mod sanitizer;
mod settings;
mod sharing;
mod suspending;
mod threads;
mod tools;
mod verdicts;
mod watch;
mod workspaces;
