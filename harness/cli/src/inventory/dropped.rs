//! Finds tests that `harness = false` drops without a word, such as a bare `#[tokio::test]`.
//!
//! Only the compiler can tell, so each target that has `gpugate::main!()` is built once more with
//! `--test`, and asked what it has then. A file beside the binary remembers that nothing was missing.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use gpugate_engine::digest;
use gpugate_rules::{Harness, Manifest};

use super::binary::{Binary, TestTarget};
use super::build::Build;
use super::cargo::{self, CargoOutput};
use super::flavour::Flavour;
use crate::arguments::OptionRole;
use crate::process::capture;
use crate::project::Project;
use crate::{output, parallel, words};

const FIX: &str = "Run `gpugate init --drop-in`, and take `harness = false` and `gpugate::main!()` \
                   out of the target: then every test runs, whichever macro wrote it";

/// A complaint for each binary that has lost tests, or cannot be shown to have lost none.
pub fn complaints(project: &Project, build: &Build) -> Vec<String> {
    let (mut complaints, mut built) = (Vec::new(), None);
    for binary in &build.binaries {
        let id = binary.target.id();
        match missing_tests(project, build, binary, &mut built) {
            Ok(names) if names.is_empty() => {}
            Ok(names) => complaints.push(format!(
                "{id} never runs {}, as `harness = false` drops tests that gpugate does not know. \
                 {FIX}. Or put `#[gpu_test]` or `#[gpugate::test]` above each",
                words::first_few(names.iter().map(|name| format!("`{name}`")), 8)
            )),
            Err(error) => complaints.push(format!(
                "cannot tell whether `harness = false` drops tests of {id}: {error:#}\n{FIX}"
            )),
        }
    }
    complaints
}

/// `built` keeps what cargo says of the whole build, once that has been needed.
fn missing_tests(
    project: &Project,
    build: &Build,
    binary: &Binary,
    built: &mut Option<CargoOutput>,
) -> Result<Vec<String>> {
    let file = binary.path.metadata()?;
    let stamp = format!("{:x}", digest((file.len(), file.modified()?)));
    let proof = binary.path.with_added_extension("no-test-dropped");
    if std::fs::read_to_string(&proof).is_ok_and(|checked| checked == stamp) {
        return Ok(Vec::new());
    }
    let (id, flavour) = (binary.target.id(), Flavour::of(&binary.path)?);
    let ours = (flavour == Flavour::Gpugate).then(|| build.manifest(binary, flavour));
    let mut missing = Vec::new();
    if let Some(ours) = ours.transpose()?.flatten().filter(|it| it.harness == Harness::Gpugate) {
        if build.arguments.has(OptionRole::Archive) {
            output::note(&format!(
                "an archive does not show whether `harness = false` drops tests of {id}: run \
                 `gpugate plan` where the archive is built"
            ));
            return Ok(missing);
        }
        let features = features_of(project, build, &binary.target, built)?;
        let rebuild = || with_harness(project, build, &binary.target, &features);
        let path = parallel::one(&format!("Checking {id} for dropped tests"), rebuild)?;
        let rebuilt = Binary { target: binary.target.clone(), path };
        let all = build.manifest(&rebuilt, Flavour::of(&rebuilt.path)?)?;
        let known = HashSet::<String>::from_iter(names(ours));
        missing.extend(names(all.context("it cannot be listed")?).filter(|it| !known.contains(it)));
    }
    if missing.is_empty() {
        // Without it, the check is only made again.
        std::fs::write(proof, stamp).ok();
    }
    Ok(missing)
}

fn names(manifest: Manifest) -> impl Iterator<Item = String> {
    manifest.tests.into_iter().map(|test| test.name.replace("r#", ""))
}

/// The features that the target's package has in this build. Another package may have turned some on.
fn features_of(
    project: &Project,
    build: &Build,
    target: &TestTarget,
    built: &mut Option<CargoOutput>,
) -> Result<String> {
    let built = match built {
        Some(built) => built,
        None => built
            .insert(CargoOutput::read(&capture(cargo::build_command(project, &build.arguments))?)?),
    };
    let artifact =
        built.artifacts.iter().find(|it| it.package_id == target.package_id && it.profile.test);
    Ok(artifact.context("cargo does not say how it was built")?.features.join(","))
}

/// Builds the target with the default harness.
fn with_harness(
    project: &Project,
    build: &Build,
    target: &TestTarget,
    features: &str,
) -> Result<PathBuf> {
    let arguments = &build.arguments;
    let mut rustc = cargo::command(project, "rustc");
    rustc.args(["--package", &target.package_id, "--no-default-features", "--features", features]);
    rustc.args(arguments.for_cargo(&[OptionRole::Build]).into_iter().filter(|word| {
        let chosen_here =
            ["--features", "--all-features", "--no-default", "--profile", "--release"];
        !chosen_here.iter().any(|start| word.as_encoded_bytes().starts_with(start.as_bytes()))
    }));
    let (kind, name) = (target.kind.as_str(), &target.name);
    rustc.arg(if target.is_library() { "--lib".to_owned() } else { format!("--{kind}={name}") });
    // Only these two profiles give a library or a program `cfg(test)` and its dev-dependencies.
    match arguments.profile() {
        None | Some("dev" | "test") => rustc.arg("--profile=test"),
        Some("release" | "bench") => rustc.arg("--profile=bench"),
        Some(custom) if kind == "test" => rustc.arg(format!("--profile={custom}")),
        Some(custom) => {
            rustc.args(["--profile=bench", &format!("--config=profile.bench.inherits={custom:?}")])
        }
    };
    rustc.args([cargo::JSON, "--", "--test", "--cap-lints=allow"]);
    let rebuilt =
        CargoOutput::read(&capture(rustc)?)?.artifacts.into_iter().rfind(|it| it.profile.test);
    rebuilt.and_then(|artifact| artifact.executable).context("cargo built no test binary")
}
