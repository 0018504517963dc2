//! One library that stands in for libcuda, NVML, EGL and the toolkit's libraries in gpugate's own
//! tests. The testkit lays it out under their names, and a scenario file says what it plays.

#![cfg(target_os = "linux")]
#![allow(unsafe_code, non_snake_case)]

#[macro_use]
mod call;
mod context;
mod cuda;
mod cupti;
mod egl;
mod host;
mod kernel;
mod memory;
mod nvml;
mod toolkit;
