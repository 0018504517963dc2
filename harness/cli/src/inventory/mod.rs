//! The workspace's test binaries, and the tests in each.

mod cargo;
mod flavour;
mod nextest;
mod selection;
mod target_runner;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
pub use flavour::Flavour;
use gpugate::__private::Foreign;
use gpugate_exec::sys::{LIBRARY_PATH, describe_exit};
use gpugate_exec::variable;
use gpugate_rules::{BinaryId, Manifest};
use nextest_metadata::{RustBinaryId, RustTestBinaryKind};
pub use selection::CargoSelection;
pub use target_runner::TargetRunner;
use tempfile::TempDir;

use crate::parallel;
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
        Some(_) => nextest::build(project, &arguments),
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
}

/// A target's test binary.
#[derive(Debug)]
pub struct Binary {
    pub target: Target,
    pub path: PathBuf,
}

/// Test binaries that are ready to run.
pub struct Build {
    pub binaries: Vec<Binary>,
    pub runner: TargetRunner,
    /// Where they find the shared libraries that were built with them.
    libraries: Vec<PathBuf>,
    /// Holds an archive's files, and what is written about the build.
    scratch: TempDir,
}

impl Build {
    fn new(
        mut binaries: Vec<Binary>,
        runner: TargetRunner,
        libraries: Vec<PathBuf>,
        scratch: TempDir,
    ) -> Self {
        binaries.sort_by_key(|binary| binary.target.id());
        Self { binaries, runner, libraries, scratch }
    }

    /// The manifest of each binary, unless it has a harness of its own.
    pub fn manifests(&self) -> Result<Vec<Option<Manifest>>> {
        let read = |binary: &Binary| {
            self.manifest(binary).with_context(|| format!("cannot list {}", binary.target.id()))
        };
        parallel::map("Listing test binaries", &self.binaries, read).into_iter().collect()
    }

    fn foreign(&self, binary: &Binary) -> Foreign {
        Foreign {
            program: binary.path.clone(),
            runner: self.runner_of(binary),
            binary: binary.target.id(),
            package_folder: binary.target.folder.clone(),
        }
    }

    /// Makes commands that start `binary` as cargo would.
    pub fn starter(&self, binary: &Binary) -> Result<impl Fn() -> Command> {
        let foreign = self.foreign(binary);
        let inherited = std::env::var_os(LIBRARY_PATH);
        let folders = binary.path.ancestors().skip(1).take(2).map(PathBuf::from);
        let folders = self.libraries.iter().cloned().chain(folders);
        let libraries =
            std::env::join_paths(folders.chain(inherited.iter().flat_map(std::env::split_paths)))?;
        Ok(move || {
            let mut command = foreign.command();
            command.current_dir(&foreign.package_folder).env(LIBRARY_PATH, &libraries);
            command.env("CARGO_MANIFEST_DIR", &foreign.package_folder).stdin(Stdio::null());
            command
        })
    }

    fn manifest(&self, binary: &Binary) -> Result<Option<Manifest>> {
        let command = self.starter(binary)?;
        Ok(match Flavour::of(&binary.path)? {
            Flavour::Gpugate => {
                Some(Manifest { binary: binary.target.id(), ..self.ask(command())? })
            }
            Flavour::Libtest => Some(self.foreign(binary).read_manifest(command)?),
            Flavour::Custom => None,
        })
    }

    fn runner_of(&self, binary: &Binary) -> Vec<OsString> {
        match binary.target.kind == RustTestBinaryKind::PROC_MACRO {
            true => Vec::new(),
            false => self.runner.words.clone(),
        }
    }

    fn ask(&self, mut command: Command) -> Result<Manifest> {
        let folder = TempDir::new_in(&self.scratch)?;
        let file = folder.path().join("manifest.json");
        capture(command.env(variable::MANIFEST, &file).args(["--list", "--format", "terse"]))?;
        let json = std::fs::read(&file).context("it wrote no manifest")?;
        serde_json::from_slice(&json).context("use one version of gpugate and of its command")
    }
}

fn scratch() -> Result<TempDir> {
    TempDir::with_prefix("gpugate-").context("cannot make a temporary folder")
}

/// What a command prints, if it succeeds.
pub fn capture(command: &mut Command) -> Result<Vec<u8>> {
    let program = PathBuf::from(command.get_program());
    tracing::debug!(?command, "starting");
    let output = command.output().with_context(|| format!("cannot start {}", program.display()))?;
    ensure!(
        output.status.success(),
        Failed {
            program: program.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            status: output.status,
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    );
    Ok(output.stdout)
}

/// A program that did not succeed.
#[derive(Debug)]
pub struct Failed {
    program: String,
    pub status: std::process::ExitStatus,
    /// Empty if the user has seen it already.
    stderr: String,
}

impl std::fmt::Display for Failed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.program, describe_exit(self.status))?;
        self.stderr.trim_end().lines().try_for_each(|line| write!(f, "\n{line}"))
    }
}

impl std::error::Error for Failed {}
