//! Decides where this binary's bodies run.

use gpugate_capabilities::probe;
use gpugate_engine::protocol::Reuse;
use gpugate_engine::sys::{self, Tracer};
use gpugate_engine::{Executors, Isolation, Nesting, Result, variable};

use crate::in_process::executor as in_this_process;

pub(crate) fn executors() -> Result<Executors<'static>> {
    if std::env::var_os(variable::INSIDE_TEST).is_some() {
        return Ok(Executors::ThisProcess(in_this_process, Nesting::InsideTest));
    }
    Ok(match Isolation::from_env()?.unwrap_or_else(automatic_isolation) {
        // Warm workers need Unix sockets under nextest, and checks that Windows does not allow.
        Isolation::Warm if cfg!(unix) => Executors::Workers(Reuse::Warm, in_this_process),
        Isolation::Warm | Isolation::Process => Executors::Workers(Reuse::Never, in_this_process),
        Isolation::None => Executors::ThisProcess(in_this_process, Nesting::TopLevel),
    })
}

/// A tool that watches this process sees the body only if that runs here, or in a child that
/// ends with the test.
fn automatic_isolation() -> Isolation {
    let under_coverage = std::env::var_os("LLVM_PROFILE_FILE").is_some();
    match sys::tracer() {
        Some(Tracer::Debugger) => Isolation::None,
        Some(Tracer::Other) => Isolation::Process,
        None if under_coverage || probe::under_sanitizer() => Isolation::Process,
        None => Isolation::Warm,
    }
}
