//! Takes test binaries out of a nextest archive.

use std::ffi::OsString;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use nextest_metadata::{BinaryListSummary, PlatformLibdirSummary, RustTestBinarySummary};

use super::cargo::{Metadata, folder_of};
use super::{Binary, Build, Target, TargetRunner, capture, scratch};
use crate::project::Project;

pub fn build(project: &Project, arguments: &[OsString]) -> Result<Build> {
    let (scratch, root) = (scratch()?, &project.workspace.root);
    let mut list = Command::new("cargo-nextest");
    list.args(["nextest", "list", "--list-type=binaries-only", "--message-format=json"]);
    list.args(arguments).arg("--extract-to").arg(scratch.path()).arg("--workspace-remap").arg(root);
    let json = capture(list.stderr(Stdio::inherit())).context("cannot open the archive")?;
    let BinaryListSummary { rust_build_meta: meta, rust_binaries } = serde_json::from_slice(&json)?;
    let target_folder = scratch.path().join("target");
    let metadata = std::fs::read(target_folder.join("nextest/cargo-metadata.json"))?;
    let metadata: Metadata = serde_json::from_slice(&metadata)?;
    let binary = |binary: RustTestBinarySummary| {
        let package = metadata.packages.iter().find(|package| package.id == binary.package_id);
        let package = package.context("the archive lacks a package")?;
        let folder = folder_of(package.manifest_path.clone());
        let folder = root.join(folder.strip_prefix(&metadata.workspace_root).unwrap_or(&folder));
        let (package, kind, name) = (package.name.clone(), binary.kind, binary.binary_name);
        let target = Target { package, kind, name, folder };
        Ok(Binary { target, path: binary.binary_path.into() })
    };
    let binaries = rust_binaries.into_values().map(binary).collect::<Result<_>>()?;
    let platforms = meta.platforms.context("the archive is too old: make it again")?;
    let mut libraries = Vec::from_iter(meta.linked_paths.iter().map(|p| target_folder.join(p)));
    if let PlatformLibdirSummary::Available { path } = platforms.host.libdir {
        libraries.push(path.into());
    }
    let platform = platforms.targets.first().map_or(&platforms.host.platform, |t| &t.platform);
    Ok(Build::new(binaries, TargetRunner::find(Some(&platform.triple))?, libraries, scratch))
}
