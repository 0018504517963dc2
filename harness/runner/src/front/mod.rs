//! The `main` of a test binary: works out what is asked of it, and where bodies are to run.

mod args;
mod in_process;
mod session;
mod trials;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use args::Args;
pub use args::{SIGNATURE, untagged};
use gpugate_capabilities::probe;
use gpugate_engine::sys::{self, Stream, Tracer};
use gpugate_engine::{Context, Error, Isolation, Result, logging, replace_file, variable};
use gpugate_rules::Manifest;
use session::{Place, Session};

use crate::console::print;
use crate::foreign::Foreign;
use crate::registry::{self, Target};
use crate::suite::Source;
use crate::{keeper, worker};

/// libtest's exit code for any failure.
const FAILURE: u8 = 101;

struct ThisBinary<'a> {
    target: &'a Target,
    program: PathBuf,
}

impl Source for ThisBinary<'_> {
    fn program(&self) -> &Path {
        &self.program
    }

    fn package_folder(&self) -> PathBuf {
        std::env::var_os("CARGO_MANIFEST_DIR").map_or(self.target.package_folder.into(), Into::into)
    }

    fn manifest(&self) -> Result<Manifest> {
        Ok(registry::manifest(self.target.binary_id()))
    }
}

/// Serves whichever role this process was started for.
pub fn main(target: &Target) -> ExitCode {
    probe::serve_if_asked();
    match std::env::args_os().nth(1) {
        Some(flag) if flag == worker::FLAG => return worker::main(),
        Some(flag) if flag == keeper::FLAG => return keeper::main(),
        _ => {}
    }
    conclude(|| {
        let program = std::env::current_exe().context("find", Path::new("the test binary"))?;
        let source = ThisBinary { target, program };
        let is_listing = |_: &OsString| std::env::args_os().any(|argument| argument == "--list");
        if let Some(path) =
            std::env::var_os(variable::MANIFEST).filter(is_listing).map(PathBuf::from)
        {
            let json = serde_json::to_vec(&source.manifest()?).context("write", &path)?;
            return replace_file(&path, &json).map(|()| ExitCode::SUCCESS);
        }
        run(&source, std::env::args_os().skip(1), place()?)
    })
}

/// Stands in for the `main` of a test binary that knows nothing of gpugate.
pub fn wrap(foreign: &Foreign, arguments: Vec<OsString>) -> ExitCode {
    conclude(|| run(foreign, arguments, Place::Foreign(foreign.clone())))
}

fn run(
    source: &dyn Source,
    arguments: impl IntoIterator<Item = OsString>,
    place: Place,
) -> Result<ExitCode> {
    let args = Args::parse(arguments).map_err(|error| Error::Input(error.to_string()))?;
    // A process that runs bodies leaves the global subscriber to them.
    let _scoped = match place {
        Place::Here { .. } => {
            logging::from_env()?.map(|log| tracing::dispatcher::set_default(&log))
        }
        _ => logging::install().map(|()| None)?,
    };
    Session::new(source, args, place)?.run()
}

fn conclude(run: impl FnOnce() -> Result<ExitCode>) -> ExitCode {
    run().unwrap_or_else(|error| {
        print(Stream::Err, format!("error: {error}\n").as_bytes());
        ExitCode::from(FAILURE)
    })
}

fn place() -> Result<Place> {
    if std::env::var_os(variable::INSIDE_TEST).is_some() {
        return Ok(Place::Here { is_nested: true });
    }
    Ok(match Isolation::from_env()?.unwrap_or_else(automatic_isolation) {
        Isolation::Warm if keeper::IS_AVAILABLE => Place::Workers { are_warm: true },
        Isolation::Warm | Isolation::Process => Place::Workers { are_warm: false },
        Isolation::None => Place::Here { is_nested: false },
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
