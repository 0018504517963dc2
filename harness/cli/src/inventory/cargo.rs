//! What cargo says of a workspace, and building test binaries with cargo alone.

use std::env::consts::DLL_EXTENSION;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use nextest_metadata::RustTestBinaryKind;
use serde::Deserialize;

use super::binary::{Binary, TestTarget};
use super::build::{Build, scratch};
use super::cargo_config::CargoConfig;
use crate::arguments::Arguments;
use crate::process::{capture, capture_aloud};
use crate::project::Project;

/// Has cargo tell programs what it built, and people what went wrong.
pub const JSON: &str = "--message-format=json-render-diagnostics";

/// What `cargo metadata` says.
#[derive(Debug, Deserialize)]
pub struct Metadata {
    pub workspace_root: PathBuf,
    target_directory: PathBuf,
    build_directory: Option<PathBuf>,
    pub packages: Vec<Package>,
}

#[derive(Debug, Deserialize)]
pub struct Package {
    id: String,
    pub name: String,
    pub manifest_path: PathBuf,
    pub targets: Vec<CargoTarget>,
}

#[derive(Debug, Deserialize)]
pub struct CargoTarget {
    pub name: String,
    kind: Vec<String>,
    pub src_path: PathBuf,
    #[serde(default)]
    doctest: bool,
}

/// What cargo says that it has built.
#[derive(Default)]
pub(super) struct CargoOutput {
    pub artifacts: Vec<Artifact>,
    /// The folders that build scripts have added to the linker's search.
    linked_folders: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum CargoMessage {
    CompilerArtifact(Artifact),
    BuildScriptExecuted {
        linked_paths: Vec<String>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub(super) struct Artifact {
    pub package_id: String,
    pub target: CargoTarget,
    pub profile: ArtifactProfile,
    pub features: Vec<String>,
    filenames: Vec<PathBuf>,
    pub executable: Option<PathBuf>,
}

#[derive(Deserialize)]
pub(super) struct ArtifactProfile {
    pub test: bool,
}

impl Metadata {
    /// Of the workspace's own packages.
    pub fn of(project: &Project) -> Result<Self> {
        let mut cargo = command(project, "metadata");
        cargo.args(["--no-deps", "--format-version=1"]);
        let json = capture(cargo)?;
        serde_json::from_slice(&json).context("cannot read what `cargo metadata` says")
    }

    pub fn package(&self, id: &str) -> Result<&Package> {
        let found = self.packages.iter().find(|package| package.id == id);
        found.with_context(|| format!("{id} is not a package of this workspace"))
    }

    /// The packages of these binaries that cargo would run doctests for.
    pub(super) fn with_doctests(&self, binaries: &[Binary]) -> Vec<String> {
        let is_built =
            |package: &&Package| binaries.iter().any(|it| it.target.package_id == package.id);
        let built = self.packages.iter().filter(is_built);
        let documented =
            built.filter(|package| package.targets.iter().any(|target| target.doctest));
        documented.map(|package| package.name.clone()).collect()
    }
}

impl Package {
    pub fn folder(&self) -> &Path {
        self.manifest_path.parent().expect("a manifest is in a folder")
    }

    pub fn target(&self, target: &CargoTarget) -> TestTarget {
        // To nextest, every sort of library is a `lib`.
        let kind = match target.kind.first() {
            Some(kind) if !kind.ends_with("lib") => RustTestBinaryKind::new(kind.clone()),
            _ => RustTestBinaryKind::LIB,
        };
        let (package, package_id, name) = (self.name.clone(), self.id.clone(), target.name.clone());
        TestTarget { package, package_id, kind, name, folder: self.folder().to_owned() }
    }

    pub(super) fn library(&self) -> Option<TestTarget> {
        self.targets.iter().map(|target| self.target(target)).find(TestTarget::is_library)
    }
}

impl CargoTarget {
    pub(super) fn is_example(&self) -> bool {
        self.kind == ["example"]
    }
}

/// A subcommand of the cargo that started this process, or else of the one on the PATH.
pub fn command(project: &Project, subcommand: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.arg(subcommand);
    project.name_manifest(&mut command);
    command
}

/// The command that builds the tests.
pub(super) fn build_command(project: &Project, arguments: &Arguments) -> Command {
    let mut cargo = command(project, "test");
    cargo.args(["--no-run", JSON]).args(arguments.for_cargo_test());
    cargo
}

pub fn build(project: &Project, arguments: &Arguments) -> Result<Build> {
    let config = CargoConfig::read(arguments.values("target").last(), arguments)?;
    let stdout =
        capture_aloud(build_command(project, arguments)).context("cannot build the tests")?;
    let built = CargoOutput::read(&stdout)?;
    let metadata = Metadata::of(project)?;
    let (mut binaries, mut libraries) = (Vec::new(), built.linked_folders);

    // Like cargo, this takes only those inside the build, as a toolkit's stubs are often among them.
    let named = arguments.values("target-dir").last().map(std::path::absolute).transpose()?;
    let outputs =
        [named.as_ref(), Some(&metadata.target_directory), metadata.build_directory.as_ref()];
    libraries.retain(|folder| outputs.iter().flatten().any(|output| folder.starts_with(output)));
    for artifact in built.artifacts {
        let is_shared = |file: &&PathBuf| file.extension().is_some_and(|it| it == DLL_EXTENSION);
        let shared = artifact.filenames.iter().filter(is_shared);
        let shared = shared.filter(|_| artifact.target.kind != ["proc-macro"]);
        libraries.extend(shared.filter_map(|file| Some(file.parent()?.to_owned())));
        if let Some(path) = artifact.executable.filter(|_| artifact.profile.test) {
            let target = metadata.package(&artifact.package_id)?.target(&artifact.target);
            libraries.extend(
                profile_folders(&path).filter(|it| !libraries.contains(it)).collect::<Vec<_>>(),
            );
            binaries.push(Binary { target, path });
        }
    }
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc
        .args(["--print", "target-libdir"])
        .args(arguments.values("target").last().map(|it| format!("--target={it}")));
    libraries.push(String::from_utf8_lossy(&capture(rustc)?).trim().into());
    let mut build = Build::new(binaries, (config, arguments), libraries, scratch()?)?;
    build.doctests_left_out = metadata.with_doctests(&build.binaries);
    Ok(build)
}

/// The folder of a test binary's profile, such as `target/debug`, and the `deps` in it.
fn profile_folders(binary: &Path) -> impl Iterator<Item = PathBuf> {
    // Cargo's new layout is PROFILE/build/PACKAGE/HASH/out, and the old one PROFILE/deps.
    let is_new_layout = binary.parent().is_some_and(|folder| folder.ends_with("out"));
    let profile = binary.ancestors().nth(if is_new_layout { 5 } else { 2 });
    profile.into_iter().flat_map(|profile| [profile.join("deps"), profile.to_owned()])
}

impl CargoOutput {
    pub fn read(stdout: &[u8]) -> Result<Self> {
        let mut output = Self::default();
        // A procedural macro may print lines of its own among cargo's.
        let is_cargos = |line: &&[u8]| line.starts_with(br#"{"reason":"#);
        for line in stdout.split(|byte| *byte == b'\n').filter(is_cargos) {
            // To pass over a message could lose a test binary.
            match serde_json::from_slice(line).context("cannot read what cargo says it built")? {
                CargoMessage::CompilerArtifact(artifact) => output.artifacts.push(artifact),
                CargoMessage::BuildScriptExecuted { linked_paths } => {
                    let folder =
                        |path: &String| path.split_once('=').map_or(&**path, |p| p.1).into();
                    output.linked_folders.extend(linked_paths.iter().map(folder));
                }
                CargoMessage::Other => {}
            }
        }
        Ok(output)
    }
}

#[cfg(test)]
mod tests {
    use super::CargoOutput;

    #[test]
    fn a_macros_lines_are_passed_over_and_cargos_own_never_are() {
        assert!(CargoOutput::read(b"{ from a macro\n{\"reason\":\"build-finished\"}\n").is_ok());
        assert!(CargoOutput::read(br#"{"reason":"compiler-artifact","executable":"a"}"#).is_err());
    }
}
