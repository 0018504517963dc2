//! The `gpugate` command, through its real binary.

#![cfg(target_os = "linux")]

mod probe;
