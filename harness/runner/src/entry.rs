//! The `main` of a test binary: works out what is asked of it, and where bodies are to run.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use gpugate_capabilities::probe;
use gpugate_engine::protocol::{BINARY_MARKER, Reuse, Role};
use gpugate_engine::sys::{self, Tracer};
use gpugate_engine::{
    Context, CustomFact, Executors, Isolation, Nesting, Result, TestBinary, or_failure,
    replace_file, run_test_binary, variable,
};
use gpugate_rules::Manifest;

use crate::registry::{self, Target};
use crate::{in_process, process_state, worker};

struct ThisBinary<'a> {
    target: &'a Target,
    program: PathBuf,
}

impl TestBinary for ThisBinary<'_> {
    fn program(&self) -> &Path {
        &self.program
    }

    fn package_folder(&self) -> PathBuf {
        std::env::var_os("CARGO_MANIFEST_DIR").map_or(self.target.package_folder.into(), Into::into)
    }

    fn manifest(&self) -> Result<Manifest> {
        Ok(registry::manifest(self.target.binary_id()))
    }

    fn custom_facts(&self) -> Vec<CustomFact> {
        registry::FACTS.iter().map(|item| item().fact).collect()
    }
}

/// Plays whichever part this process was started for.
pub fn main(target: &Target) -> ExitCode {
    // This is the marker's only use, so the linker keeps it in just the binaries that start here.
    std::hint::black_box(&BINARY_MARKER);
    gpugate_engine::serve_if_asked();
    if Role::of_this_process() == Some(Role::Worker) {
        return worker::main();
    }
    or_failure(|| {
        let program = std::env::current_exe().context("find", Path::new("the test binary"))?;
        let binary = ThisBinary { target, program };
        let is_listing = || std::env::args_os().any(|argument| argument == "--list");
        if let Some(path) = std::env::var_os(variable::MANIFEST).filter(|_| is_listing()) {
            let json = serde_json::to_vec(&binary.manifest()?).context("write", path.as_ref())?;
            return replace_file(path.as_ref(), &json).map(|()| ExitCode::SUCCESS);
        }
        Ok(run_test_binary(&binary, std::env::args_os().skip(1), executors()?))
    })
}

fn executors() -> Result<Executors<'static>> {
    if std::env::var_os(variable::INSIDE_TEST).is_some() {
        return Ok(Executors::ThisProcess(in_process::executor, Nesting::InsideTest));
    }
    Ok(match Isolation::from_env()?.unwrap_or_else(automatic_isolation) {
        // Warm workers need Unix sockets under nextest, and checks that Windows does not allow.
        Isolation::Warm if cfg!(unix) => Executors::Workers(Reuse::Warm),
        Isolation::Warm | Isolation::Process => Executors::Workers(Reuse::Never),
        Isolation::None => {
            process_state::mark_inside_test();
            Executors::ThisProcess(in_process::executor, Nesting::TopLevel)
        }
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
