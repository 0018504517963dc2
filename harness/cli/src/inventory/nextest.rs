//! Has nextest build test binaries or take them out of an archive, once for a whole command.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use nextest_metadata::{
    BinaryListSummary, BuildPlatform, PlatformLibdirSummary, RustTestBinarySummary,
};
use tempfile::TempDir;

use super::binary::{Binary, TestTarget, is_description};
use super::build::{Build, scratch};
use super::cargo::{self, Metadata};
use super::cargo_config::CargoConfig;
use super::extras::Extras;
use crate::arguments::{Arguments, OptionRole};
use crate::process::{self, capture, capture_aloud};
use crate::project::Project;

const PROGRAM: &str = "cargo-nextest";

/// The arguments with which nextest uses a [`Build`] as it is.
pub type ReuseArguments = Vec<OsString>;

pub fn is_installed() -> bool {
    process::is_installed(PROGRAM.as_ref())
}

/// A subcommand of nextest, which is started without cargo since a GPU runner may lack that.
pub fn command(subcommand: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(["nextest", subcommand]);
    command
}

fn list_binaries(arguments: &Arguments) -> Command {
    use OptionRole::{Archive, Build, Everywhere, Package, Settings, Target};
    let mut list = command("list");
    list.args(["--list-type=binaries-only", "--message-format=json"]);
    list.args(arguments.words(&[Package, Target, Build, Archive, Everywhere, Settings]));
    list
}

/// What nextest has built or unpacked.
struct Listed {
    summary: BinaryListSummary,
    build: Build,
    reuse: ReuseArguments,
}

/// Builds the tests, or takes them out of the archive that `arguments` name.
pub fn build(
    project: &Project,
    arguments: &Arguments,
    extras: &Extras,
) -> Result<(Build, ReuseArguments)> {
    let list = if arguments.has(OptionRole::Archive) { unpack } else { compile };
    let Listed { mut summary, mut build, mut reuse } = list(project, arguments)?;
    extras.add_to(&mut build, project)?;
    for Binary { target, path } in build.binaries.iter().filter(|it| is_description(&it.path)) {
        let described = RustTestBinarySummary {
            binary_id: target.nextest_id(),
            binary_name: target.name.clone(),
            package_id: target.package_id.clone(),
            kind: target.kind.clone(),
            binary_path: path.clone().try_into()?,
            build_platform: BuildPlatform::Target,
        };
        summary.rust_binaries.insert(target.nextest_id(), described);
    }
    let file = build.scratch.path().join("binaries.json");
    fs::write(&file, serde_json::to_vec(&summary)?)?;
    reuse.extend(["--binaries-metadata".into(), file.into()]);
    Ok((build, reuse))
}

fn compile(project: &Project, arguments: &Arguments) -> Result<Listed> {
    let mut list = list_binaries(arguments);
    project.name_manifest(&mut list);
    let json = capture_aloud(list).context("cannot build the tests")?;
    let summary: BinaryListSummary = serde_json::from_slice(&json)?;

    // nextest would ask cargo for this again at each step, which is slow in a large workspace.
    let mut describe_packages = cargo::command(project, "metadata");
    describe_packages.args(["--format-version=1", "--all-features", "--filter-platform"]);
    let passed_on = arguments.for_cargo(&[OptionRole::Build]).into_iter().filter(|word| {
        let starts = ["--frozen", "--locked", "--offline", "--config=", "-Z"];
        starts.iter().any(|start| word.as_encoded_bytes().starts_with(start.as_bytes()))
    });
    describe_packages.arg(platform(&summary)?.0).args(passed_on);
    let (scratch, json) = (scratch()?, capture(describe_packages)?);
    let file = scratch.path().join("packages.json");
    fs::write(&file, &json)?;
    let build =
        describe(&summary, &serde_json::from_slice(&json)?, Path::to_owned, scratch, arguments)?;
    Ok(Listed { summary, build, reuse: vec!["--cargo-metadata".into(), file.into()] })
}

/// The archive's tests run in the project's folders.
fn unpack(project: &Project, arguments: &Arguments) -> Result<Listed> {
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
    let build = describe(&summary, &metadata, here, scratch, arguments)?;
    Ok(Listed { summary, build, reuse })
}

/// `here` gives the place on this machine of a path in the summary.
fn describe(
    summary: &BinaryListSummary,
    metadata: &Metadata,
    here: impl Fn(&Path) -> PathBuf,
    scratch: TempDir,
    arguments: &Arguments,
) -> Result<Build> {
    let (triple, libdirs) = platform(summary)?;
    let config = CargoConfig::read(Some(triple), arguments)?;
    let meta = &summary.rust_build_meta;
    let output = meta.build_directory.as_ref().unwrap_or(&meta.target_directory);
    let profiles = meta.base_output_directories.iter().flat_map(|it| [it.join("deps"), it.clone()]);
    let built = meta.linked_paths.iter().cloned().chain(profiles);
    let libraries =
        built.map(|path| here(output.join(path).as_std_path())).chain(libdirs).collect();
    let binary = |binary: &RustTestBinarySummary| {
        let package = metadata.package(&binary.package_id)?;
        let target = TestTarget {
            package: package.name.clone(),
            package_id: binary.package_id.clone(),
            kind: binary.kind.clone(),
            name: binary.binary_name.clone(),
            folder: here(package.folder()),
        };
        Ok(Binary { target, path: here(binary.binary_path.as_std_path()) })
    };
    let binaries = summary.rust_binaries.values().map(binary).collect::<Result<_>>()?;
    let mut build = Build::new(binaries, (config, arguments), libraries, scratch)?;
    build.doctests_left_out = metadata.with_doctests(&build.binaries);
    Ok(build)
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
