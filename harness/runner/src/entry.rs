//! The `main` of a test binary.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use gpugate_engine::protocol::{BINARY_MARKER, Role};
use gpugate_engine::{
    BuiltFrom, Context, CustomFact, FAILURE, Result, TestBinary, crate_of, or_failure,
    replace_file, run_test_binary, sources_of, variable,
};
use gpugate_rules::Manifest;

use crate::registry::{self, PLAIN_TESTS, PlainTests};
use crate::{isolation, worker};

/// The cargo target that `main!()` stands in.
#[allow(missing_docs, reason = "only the macro fills it in")]
pub struct Target {
    pub package: &'static str,
    pub package_folder: &'static str,
    pub crate_name: &'static str,
    pub file: &'static str,
}

struct ThisBinary {
    /// None on the drop-in, which rustc tells nothing of the target.
    target: Option<Target>,
    program: PathBuf,
}

impl TestBinary for ThisBinary {
    fn program(&self) -> &Path {
        &self.program
    }

    fn package_folder(&self) -> PathBuf {
        let built_in = self.target.as_ref().map_or(".", |target| target.package_folder);
        std::env::var_os("CARGO_MANIFEST_DIR").map_or(built_in.into(), Into::into)
    }

    fn manifest(&self) -> Result<Manifest> {
        let target = self.target.as_ref();
        let root_file = target
            .map(|it| it.file.into())
            .or_else(|| sources_of(&self.program).into_iter().next());
        let file_name = || self.program.file_stem()?.to_str();
        let crate_name =
            target.map(|it| it.crate_name).or(crate_of(&self.program)).or_else(file_name);
        let built = BuiltFrom {
            package_folder: &self.package_folder(),
            package: target.map(|target| target.package),
            crate_name: crate_name.unwrap_or_default(),
            root_file: root_file.as_deref(),
        };
        Ok(registry::manifest(built.binary_id()))
    }

    fn custom_facts(&self) -> Vec<CustomFact> {
        registry::FACTS.iter().map(|item| item().fact).collect()
    }
}

/// The `main` that `main!()` writes.
pub fn main(target: Target) -> ExitCode {
    if cfg!(miri) {
        eprintln!(
            "error: `gpugate::main!()` starts processes, which Miri cannot: leave the target `{}` \
             out of `cargo miri test`, or move it to the drop-in",
            target.crate_name
        );
        return ExitCode::from(FAILURE);
    }
    start(Some(target))
}

/// The `main` of a binary on the drop-in, whose plain tests rustc has collected.
pub fn main_with_plain_tests(tests: Box<dyn PlainTests>) -> ExitCode {
    PLAIN_TESTS.get_or_init(|| tests);
    start(None)
}

/// Plays whichever part this process was started for.
fn start(target: Option<Target>) -> ExitCode {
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
        Ok(run_test_binary(&binary, std::env::args_os().skip(1), isolation::executors()?))
    })
}
