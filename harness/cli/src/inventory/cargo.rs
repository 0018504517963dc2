//! What cargo says of a workspace, and building test binaries with cargo alone.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use nextest_metadata::RustTestBinaryKind;
use serde::Deserialize;

use super::{Binary, Build, Target, TargetRunner, scratch};
use crate::process::{capture, capture_aloud};
use crate::project::Project;

/// Has cargo tell programs what it built, and people what went wrong.
pub const JSON: &str = "--message-format=json-render-diagnostics";

/// What `cargo metadata` says.
#[derive(Debug, Deserialize)]
pub struct Metadata {
    pub workspace_root: PathBuf,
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
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact {
        package_id: String,
        target: CargoTarget,
        profile: Profile,
        executable: Option<PathBuf>,
    },
    BuildScriptExecuted {
        linked_paths: Vec<String>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Profile {
    test: bool,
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
}

impl Package {
    pub fn folder(&self) -> &Path {
        self.manifest_path.parent().expect("a manifest is in a folder")
    }

    pub fn target(&self, target: &CargoTarget) -> Target {
        // To nextest, every sort of library is a `lib`.
        let kind = match target.kind.first() {
            Some(kind) if !kind.ends_with("lib") => RustTestBinaryKind::new(kind.clone()),
            _ => RustTestBinaryKind::LIB,
        };
        let (package, name) = (self.name.clone(), target.name.clone());
        Target { package, kind, name, folder: self.folder().to_owned() }
    }
}

/// A subcommand of the cargo that started this process, or else of the one on the PATH.
pub fn command(project: &Project, subcommand: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.arg(subcommand);
    project.name_manifest(&mut command);
    command
}

pub fn build(project: &Project, arguments: &[OsString], triple: Option<&str>) -> Result<Build> {
    let mut cargo = command(project, "test");
    cargo.args(["--no-run", JSON]).args(arguments);
    let stdout = capture_aloud(cargo).context("cannot build the tests")?;
    let metadata = Metadata::of(project)?;
    let (mut binaries, mut libraries) = (Vec::new(), Vec::<PathBuf>::new());
    for message in messages(&stdout) {
        match message {
            Message::CompilerArtifact { package_id, target, profile, executable: Some(path) }
                if profile.test =>
            {
                binaries
                    .push(Binary { target: metadata.package(&package_id)?.target(&target), path })
            }
            Message::BuildScriptExecuted { linked_paths } => {
                let folder = |path: &String| path.split_once('=').map_or(&**path, |p| p.1).into();
                libraries.extend(linked_paths.iter().map(folder));
            }
            _ => {}
        }
    }
    // As cargo does, since a toolkit's folder of stubs is often among the others.
    libraries.retain(|folder| {
        let mut outputs = binaries.iter().filter_map(|binary| binary.path.ancestors().nth(2));
        outputs.any(|output| folder.starts_with(output))
    });
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--print", "target-libdir"]);
    let standard = capture(rustc)?;
    libraries.push(String::from_utf8_lossy(&standard).trim().into());
    Build::new(binaries, TargetRunner::find(triple)?, libraries, scratch()?)
}

/// The test binary that cargo's JSON messages end with.
pub fn last_test_binary(stdout: &[u8]) -> Option<PathBuf> {
    let binary = |message| match message {
        Message::CompilerArtifact { profile, executable, .. } if profile.test => executable,
        _ => None,
    };
    messages(stdout).filter_map(binary).last()
}

/// A procedural macro may print lines of its own among cargo's.
fn messages(stdout: &[u8]) -> impl Iterator<Item = Message> {
    stdout.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice)
}
