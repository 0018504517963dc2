//! The `gpugate` command, through its real binary.

#![cfg(target_os = "linux")]

mod cli;
mod init;
mod lanes;
mod probe;
mod run;
mod wrap;
