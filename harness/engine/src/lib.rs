//! Takes a planned test to its record: project files, planning, the protocol, the scheduler, leases,
//! the process supervisor and the executors. `docs/architecture.md` follows a test through it.
//!
//! This crate is internal to gpugate, and anything in it may change in any release.

mod console;
mod devices;
mod error;
mod execution;
mod files;
#[cfg_attr(not(unix), path = "keeper/unavailable.rs")]
mod keeper;
mod lease;
mod libtest;
pub mod lists;
pub mod logging;
mod monitor;
mod planning;
mod pool;
mod probing;
mod project;
pub mod protocol;
mod run;
mod run_path;
mod sanitizer;
mod scheduler;
mod session;
mod supervisor;
pub mod sys;
pub mod variable;
mod wire;

pub use console::{Captured, Console, print};
pub use error::{Context, Error, Result};
pub use execution::{
    CustomFact, Doctest, Doctests, ExecRequest, Execution, Executor, ForeignBinary, ForeignKind,
    RustdocCall, is_unlisted, unlisted_manifest,
};
pub use files::{digest, files_in, replace_file};
pub use keeper::finish_run;
pub use lease::{Lease, MemorySeen};
pub use libtest::untagged;
pub use planning::{MachineView, Nesting, Suite};
pub use probing::{prober, prober_for};
pub use project::{
    BuiltFrom, Isolation, RecordFile, Settings, TextFile, Workspace, crate_of, read_machine_file,
    sources_of,
};
pub use run::{RunFolder, RunId, runtime_folder};
pub use run_path::RunPath;
pub use session::{Executors, FAILURE, TestBinary, or_failure, run_as_client, run_test_binary};
pub use supervisor::{Stop, Stopwatch, Supervisor};

/// If this process was started as a child of the probe or as a keeper, does that job and exits.
/// Call it first in `main`.
pub fn serve_if_asked() {
    match protocol::Role::of_this_process() {
        Some(protocol::Role::Probe) => probing::serve(),
        Some(protocol::Role::Keeper) => sys::exit_now(if keeper::serve() { 0 } else { 1 }),
        Some(protocol::Role::Worker) | None => {}
    }
}
