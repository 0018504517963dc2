//! The workspace's test binaries, and the tests in each.

pub mod cargo;
mod flavour;
pub mod nextest;
mod selection;
mod target_runner;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
pub use flavour::Flavour;
use gpugate_engine::LibtestBinary;
use gpugate_engine::sys::LIBRARY_PATH;
use gpugate_engine::variable;
use gpugate_rules::{BinaryId, Manifest};
use nextest_metadata::{RustBinaryId, RustTestBinaryKind};
pub use selection::CargoSelection;
pub use target_runner::TargetRunner;
use tempfile::TempDir;

use crate::parallel;
use crate::process::capture;
use crate::project::Project;

/// The manifests of the selected test binaries, in the order of their ids. A binary with a harness
/// of its own is left out, as gpugate can neither list nor gate it.
pub fn manifests(project: &Project, selection: &CargoSelection) -> Result<Vec<Manifest>> {
    Ok(build(project, selection)?.manifests()?.into_iter().flatten().collect())
}

/// The selected test binaries.
pub fn build(project: &Project, selection: &CargoSelection) -> Result<Build> {
    let arguments = selection.arguments();
    match selection.archive_file {
        Some(_) => Ok(nextest::unpack(project, &arguments)?.0),
        None => cargo::build(project, &arguments, selection.target.as_deref()),
    }
}

/// A cargo target that has tests.
#[derive(Debug, Clone)]
pub struct Target {
    pub package: String,
    pub kind: RustTestBinaryKind,
    pub name: String,
    /// The folder of its package.
    pub folder: PathBuf,
}

impl Target {
    pub fn id(&self) -> BinaryId {
        RustBinaryId::from_parts(&self.package, &self.kind, &self.name).as_str().into()
    }

    /// Whether it is built for the compiler's platform, whichever one the rest are for.
    pub fn is_for_host(&self) -> bool {
        self.kind == RustTestBinaryKind::PROC_MACRO
    }
}

/// A target's test binary.
#[derive(Debug)]
pub struct Binary {
    pub target: Target,
    pub path: PathBuf,
}

impl Binary {
    /// The files that it was compiled from, its root first. Relative ones start at the workspace's
    /// root. An archive does not say.
    pub fn sources(&self) -> Vec<PathBuf> {
        let rules = std::fs::read_to_string(self.path.with_extension("d")).unwrap_or_default();
        let files = rules.lines().filter(|line| !line.starts_with('#'));
        files.filter_map(|line| Some(line.strip_suffix(':')?.replace("\\ ", " ").into())).collect()
    }
}

/// Test binaries that are ready to run.
pub struct Build {
    pub binaries: Vec<Binary>,
    pub runner: TargetRunner,
    /// Holds an archive's files, and what is written about the build.
    pub scratch: TempDir,
    /// Where they find the shared libraries that were built with them.
    library_path: OsString,
}

impl Build {
    fn new(
        mut binaries: Vec<Binary>,
        runner: TargetRunner,
        mut libraries: Vec<PathBuf>,
        scratch: TempDir,
    ) -> Result<Self> {
        binaries.sort_by_key(|binary| binary.target.id());
        let mut folders = Vec::from_iter(binaries.iter().filter_map(|b| b.path.parent()));
        folders.sort();
        folders.dedup();
        libraries.extend(folders.iter().flat_map(|f| f.ancestors().take(2)).map(PathBuf::from));
        libraries.extend(std::env::var_os(LIBRARY_PATH).iter().flat_map(std::env::split_paths));
        Ok(Self { library_path: std::env::join_paths(libraries)?, binaries, runner, scratch })
    }

    /// What `ask` says of each binary, in their order.
    pub fn each<T: Send>(&self, ask: impl Fn(&Binary) -> Result<T> + Sync) -> Result<Vec<T>> {
        let ask = |binary: &Binary| {
            ask(binary).with_context(|| format!("cannot list {}", binary.target.id()))
        };
        parallel::map("Listing test binaries", &self.binaries, ask).into_iter().collect()
    }

    /// The binary, behind the user's runner.
    pub fn behind_runner(&self, binary: &Binary) -> LibtestBinary {
        let runner = (!binary.target.is_for_host()).then(|| self.runner.words.clone());
        LibtestBinary {
            program: binary.path.clone(),
            runner: runner.unwrap_or_default(),
            binary: binary.target.id(),
            package_folder: binary.target.folder.clone(),
        }
    }

    /// The command that starts a binary as cargo would.
    pub fn command(&self, binary: &LibtestBinary) -> Command {
        let mut command = binary.command();
        command.current_dir(&binary.package_folder).env(LIBRARY_PATH, &self.library_path);
        command.env("CARGO_MANIFEST_DIR", &binary.package_folder).stdin(Stdio::null());
        command
    }

    /// The command that starts a binary as nextest would, through `gpugate wrap`.
    pub fn wrapped_command(&self, binary: &LibtestBinary) -> Result<Command> {
        let mut wrapped = binary.clone();
        wrapped.runner.splice(..0, [std::env::current_exe()?.into(), "wrap".into()]);
        let mut command = self.command(&wrapped);
        command.env("NEXTEST_BINARY_ID", &*binary.binary.0);
        Ok(command)
    }

    /// The manifest of each binary, unless it has a harness of its own.
    pub fn manifests(&self) -> Result<Vec<Option<Manifest>>> {
        self.each(|binary| self.manifest(binary, Flavour::of(&binary.path)?))
    }

    /// A binary's manifest, unless it has a harness of its own.
    pub fn manifest(&self, binary: &Binary, flavour: Flavour) -> Result<Option<Manifest>> {
        let binary = self.behind_runner(binary);
        Ok(match flavour {
            Flavour::Gpugate => {
                let manifest = self.ask_for_manifest(self.command(&binary))?;
                Some(Manifest { binary: binary.binary, ..manifest })
            }
            Flavour::Libtest => Some(binary.read_manifest(|| self.command(&binary))?),
            Flavour::Custom => None,
        })
    }

    fn ask_for_manifest(&self, mut command: Command) -> Result<Manifest> {
        let folder = TempDir::new_in(&self.scratch)?;
        let file = folder.path().join("manifest.json");
        command.env(variable::MANIFEST, &file).args(["--list", "--format", "terse"]);
        capture(command)?;
        let json = std::fs::read(&file).context("it wrote no manifest")?;
        serde_json::from_slice(&json).context("use one version of gpugate and of its command")
    }
}

pub fn scratch() -> Result<TempDir> {
    TempDir::with_prefix("gpugate-").context("cannot make a temporary folder")
}
