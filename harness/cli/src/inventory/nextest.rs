//! Has nextest build test binaries or take them out of an archive, once for a whole command.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use nextest_metadata::{BinaryListSummary, PlatformLibdirSummary, RustTestBinarySummary};
use tempfile::TempDir;

use super::cargo::{self, Metadata};
use super::{Binary, Build, Target, TargetRunner, scratch};
use crate::process::{capture, capture_aloud};
use crate::project::Project;

const PROGRAM: &str = "cargo-nextest";

/// The arguments with which nextest uses a [`Build`] as it is.
pub type Reuse = Vec<OsString>;

pub fn is_installed() -> bool {
    let file = Path::new(PROGRAM).with_extension(std::env::consts::EXE_EXTENSION);
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(&file).is_file())
}

/// A subcommand of nextest, which is started without cargo since a GPU runner may lack that.
pub fn command(subcommand: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(["nextest", subcommand]);
    command
}

fn list_binaries(arguments: &[OsString]) -> Command {
    let mut list = command("list");
    list.args(["--list-type=binaries-only", "--message-format=json"]).args(arguments);
    list
}

pub fn build(project: &Project, arguments: &[OsString]) -> Result<(Build, Reuse)> {
    let mut list = list_binaries(arguments);
    project.name_manifest(&mut list);
    let json = capture_aloud(list).context("cannot build the tests")?;
    let summary: BinaryListSummary = serde_json::from_slice(&json)?;

    // nextest would ask cargo for this again at each step, which is slow in a large workspace.
    let mut describe_packages = cargo::command(project, "metadata");
    describe_packages.args(["--format-version=1", "--all-features", "--filter-platform"]);
    describe_packages.arg(platform(&summary)?.0).args(arguments.iter().filter(|word| {
        let starts = ["--frozen", "--locked", "--offline", "--config=", "-Z"];
        starts.iter().any(|start| word.as_encoded_bytes().starts_with(start.as_bytes()))
    }));
    let (scratch, json) = (scratch()?, capture(describe_packages)?);
    let file = scratch.path().join("packages.json");
    fs::write(&file, &json)?;
    let reuse = vec!["--cargo-metadata".into(), file.into()];
    describe(summary, &serde_json::from_slice(&json)?, Path::to_owned, scratch, reuse)
}

/// `arguments` name the archive. Its tests run in the project's folders.
pub fn unpack(project: &Project, arguments: &[OsString]) -> Result<(Build, Reuse)> {
    anyhow::ensure!(is_installed(), "an archive needs {PROGRAM} on the PATH");
    let (scratch, root) = (scratch()?, &project.workspace.root);
    let remap: [OsString; 2] = ["--workspace-remap".into(), root.into()];
    let mut list = list_binaries(arguments);
    list.arg("--extract-to").arg(scratch.path()).args(&remap);
    let json = capture_aloud(list).context("cannot open the archive")?;

    // All of this speaks of the machine that built the archive.
    let mut summary: BinaryListSummary = serde_json::from_slice(&json)?;
    let target = scratch.path().join("target");
    let metadata_file = target.join("nextest/cargo-metadata.json");
    let metadata: Metadata = serde_json::from_slice(&fs::read(&metadata_file)?)?;
    let meta = &mut summary.rust_build_meta;
    for platforms in meta.platforms.iter_mut() {
        let host = (&mut platforms.host.libdir, "host");
        let targets = platforms.targets.iter_mut().map(|target| (&mut target.libdir, "target/0"));
        for (libdir, name) in targets.chain([host]) {
            let path = target.join("nextest/libdirs").join(name).try_into()?;
            *libdir = PlatformLibdirSummary::Available { path };
        }
    }
    let output = meta.build_directory.as_ref().unwrap_or(&meta.target_directory).clone();
    let here = |path: &Path| match path.strip_prefix(&output) {
        Ok(rest) => target.join(rest),
        Err(_) => root.join(path.strip_prefix(&metadata.workspace_root).unwrap_or(path)),
    };
    let mut reuse = Vec::from(remap);
    reuse.extend(["--cargo-metadata".into(), metadata_file.into()]);
    reuse.extend(["--target-dir-remap".into(), target.clone().into()]);
    describe(summary, &metadata, here, scratch, reuse)
}

fn describe(
    summary: BinaryListSummary,
    metadata: &Metadata,
    here: impl Fn(&Path) -> PathBuf,
    scratch: TempDir,
    mut reuse: Reuse,
) -> Result<(Build, Reuse)> {
    let file = scratch.path().join("binaries.json");
    fs::write(&file, serde_json::to_vec(&summary)?)?;
    reuse.extend(["--binaries-metadata".into(), file.into()]);

    let (triple, libdirs) = platform(&summary)?;
    let runner = TargetRunner::find(Some(triple))?;
    let meta = &summary.rust_build_meta;
    let output = meta.build_directory.as_ref().unwrap_or(&meta.target_directory);
    let linked = meta.linked_paths.iter().map(|path| here(output.join(path).as_std_path()));
    let libraries = linked.chain(libdirs).collect();
    let binary = |binary: RustTestBinarySummary| {
        let package = metadata.package(&binary.package_id)?;
        let (folder, package) = (here(package.folder()), package.name.clone());
        let target = Target { package, kind: binary.kind, name: binary.binary_name, folder };
        Ok(Binary { target, path: here(binary.binary_path.as_std_path()) })
    };
    let binaries = summary.rust_binaries.into_values().map(binary).collect::<Result<_>>()?;
    Ok((Build::new(binaries, runner, libraries, scratch)?, reuse))
}

/// The platform that the tests are for, and the folders of Rust's own libraries.
fn platform(summary: &BinaryListSummary) -> Result<(&str, Vec<PathBuf>)> {
    let platforms = summary.rust_build_meta.platforms.as_ref();
    let platforms = platforms.context("this nextest is too old: upgrade it")?;
    let (host, target) = (&platforms.host, platforms.targets.first());
    let libdirs = target.map(|target| &target.libdir).into_iter().chain([&host.libdir]);
    let folders = libdirs.filter_map(|libdir| match libdir {
        PlatformLibdirSummary::Available { path } => Some(path.into()),
        PlatformLibdirSummary::Unavailable { .. } => None,
    });
    Ok((&target.map_or(&host.platform, |target| &target.platform).triple, folders.collect()))
}
