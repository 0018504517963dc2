//! The `gpugate` command, through its real binary.

#![cfg(target_os = "linux")]

mod cli;
mod init;
mod lanes;
mod manual;
mod probe;
mod run;
mod skiplist;
mod wrap;
