//! The `gpugate` command, through its real binary.

#![cfg(target_os = "linux")]

mod cli;
mod dropped;
mod fleet;
mod init;
mod installs;
mod kinds;
mod lanes;
mod layout;
mod manual;
mod plan;
mod probe;
mod readme;
mod report;
mod run;
mod skiplist;
mod watching;
mod wrap;
