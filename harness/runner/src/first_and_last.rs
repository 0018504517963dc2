//! What runs before a test binary's own constructors, and after its destructors, on Linux with glibc.
//!
//! A `#[ctor]` may set a GPU runtime up. Most processes of a run never run a body, and must neither
//! pay for that nor hold a context without a lease. So they do their whole job before it.
#![allow(unsafe_code)]

use std::process::ExitCode;

use gpugate_engine::protocol::{Reuse, Role};
use gpugate_engine::{Executors, FAILURE, run_as_client, sys};

use crate::{isolation, worker};

/// The standard library reads the arguments at priority 99, and constructors with none come last.
#[used]
#[unsafe(link_section = ".init_array.00101")]
static FIRST: extern "C" fn() = first;

/// Destructors run after exit handlers, and in the reverse order of their priorities.
#[used]
#[unsafe(link_section = ".fini_array.00101")]
static LAST: extern "C" fn() = last;

extern "C" fn first() {
    let may_be_client = || std::env::var_os("NEXTEST_TEST_NAME").is_some();
    match Role::of_this_process() {
        Some(Role::Probe | Role::Keeper) => {
            ignore_broken_pipes();
            gpugate_engine::serve_if_asked();
        }
        None if may_be_client()
            && matches!(isolation::executors(), Ok(Executors::Workers(Reuse::Warm, _))) =>
        {
            ignore_broken_pipes();
            if let Some(code) = run_as_client(std::env::args_os().skip(1)) {
                sys::exit_now(if code == ExitCode::SUCCESS { 0 } else { FAILURE.into() });
            }
        }
        Some(Role::Worker) | None => {}
    }
}

extern "C" fn last() {
    worker::report_exit();
}

/// Rust does this too, but only just before `main`.
fn ignore_broken_pipes() {
    // SAFETY: both arguments are plain values.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
}
