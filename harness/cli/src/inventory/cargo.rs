//! Builds test binaries with cargo alone.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use nextest_metadata::RustTestBinaryKind;
use serde::Deserialize;

use super::{Binary, Build, Target, TargetRunner, capture, scratch};
use crate::project::Project;

/// What `cargo metadata` says of a workspace.
#[derive(Debug, Deserialize)]
pub struct Metadata {
    pub workspace_root: PathBuf,
    pub packages: Vec<Package>,
}

#[derive(Debug, Deserialize)]
pub struct Package {
    pub id: String,
    pub name: String,
    pub manifest_path: PathBuf,
}

#[derive(Debug, Deserialize)]
pub struct CargoTarget {
    pub name: String,
    kind: Vec<String>,
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact {
        package_id: String,
        manifest_path: PathBuf,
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

impl CargoTarget {
    /// Its kind as nextest has it, for which every sort of library is a `lib`.
    fn kind(&self) -> RustTestBinaryKind {
        match self.kind.first() {
            Some(kind) if !kind.ends_with("lib") => RustTestBinaryKind::new(kind.clone()),
            _ => RustTestBinaryKind::LIB,
        }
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
    cargo.args(["--no-run", "--message-format=json-render-diagnostics"]).args(arguments);
    let stdout = capture(cargo.stderr(Stdio::inherit())).context("cannot build the tests")?;
    let (mut binaries, mut libraries) = (Vec::new(), Vec::new());
    // A procedural macro may print lines of its own among cargo's.
    for message in stdout.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice) {
        match message {
            Message::CompilerArtifact {
                package_id,
                manifest_path,
                target,
                profile: Profile { test: true },
                executable: Some(path),
            } => {
                let (package, folder) = (package_name(&package_id), folder_of(manifest_path));
                let target = Target { package, kind: target.kind(), name: target.name, folder };
                binaries.push(Binary { target, path });
            }
            Message::BuildScriptExecuted { linked_paths } => libraries.extend(
                linked_paths
                    .iter()
                    .map(|path| path.split_once('=').map_or(&**path, |p| p.1).into()),
            ),
            _ => {}
        }
    }
    // As cargo does, since a toolkit's folder of stubs is often among the others.
    libraries.retain(|folder: &PathBuf| {
        let built_in = |binary: &Binary| binary.path.ancestors().nth(2).map(PathBuf::from);
        binaries.iter().filter_map(built_in).any(|output| folder.starts_with(output))
    });
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    let standard = capture(rustc.args(["--print", "target-libdir"]))?;
    libraries.push(String::from_utf8_lossy(&standard).trim().into());
    Ok(Build::new(binaries, TargetRunner::find(triple)?, libraries, scratch()?))
}

pub(super) fn folder_of(mut manifest_path: PathBuf) -> PathBuf {
    manifest_path.pop();
    manifest_path
}

/// The name in a package id: `URL#name@version`, or `URL/name#version`.
pub(super) fn package_name(id: &str) -> String {
    let (url, fragment) = id.rsplit_once('#').unwrap_or((id, ""));
    let last_segment = || url.split('?').next().and_then(|path| path.rsplit('/').next());
    fragment.split_once('@').map(|(name, _)| name).or_else(last_segment).unwrap_or(id).to_owned()
}
