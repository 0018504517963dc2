//! Finds tests that `harness = false` drops without a word, such as a bare `#[tokio::test]`.
//!
//! Only the compiler can tell for sure, by building the target again with libtest. That is slow, so
//! it is asked only about targets whose text looks suspect.

use anyhow::{Context, Result};
use gpugate_engine::LibtestBinary;
use nextest_metadata::RustTestBinaryKind as Kind;

use super::arguments::{Arguments, Role};
use super::stage::Stage;
use crate::inventory::{Binary, Flavour, cargo};
use crate::output;
use crate::process::capture;
use crate::project::Project;
use crate::records::RunRecords;
use crate::words;

/// A complaint for each binary that has lost tests so.
pub fn complaints(
    project: &Project,
    arguments: &Arguments,
    stage: &Stage,
    run: &RunRecords,
) -> Vec<String> {
    let mut complaints = Vec::new();
    for binary in stage.binaries(Flavour::Gpugate) {
        let id = binary.target.id();
        let Some(known) = run.tests.get(&id) else { continue };
        let sources = gpugate_engine::sources_of(&binary.path)
            .into_iter()
            .filter(|f| f.extension() == Some("rs".as_ref()));
        let mut texts =
            sources.flat_map(|f| std::fs::read_to_string(project.workspace.root.join(f)));
        if !texts.any(|text| looks_suspect(&text)) {
            continue;
        }
        output::note(&format!("checking whether `harness = false` drops tests of {id}"));
        match under_libtest(project, arguments, stage, binary) {
            Ok(mut names) => {
                names.retain(|name| !known.contains_key(name));
                complaints.extend((!names.is_empty()).then(|| {
                    format!(
                        "{id} never runs {}, as `harness = false` drops tests that gpugate does \
                         not know. Put `#[gpu_test]` or `#[gpugate::test]` above each",
                        words::first_few(names.iter().map(|name| format!("`{name}`")), 8)
                    )
                }));
            }
            Err(error) => output::note(&format!("that could not be checked: {error:#}")),
        }
    }
    complaints
}

/// Whether some function has another crate's test attribute, and none of gpugate's. A bare
/// `#[test]` or `#[rstest]` needs no finding, as `main!` makes it a compile error.
fn looks_suspect(source: &str) -> bool {
    let (mut is_test, mut is_ours) = (false, false);
    for line in source.lines().map(str::trim).filter(|line| !line.starts_with("//")) {
        for attribute in line.split("#[").skip(1) {
            let is_of_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
            let path = attribute.split(|c| !is_of_path(c)).next().unwrap_or_default();
            let name = path.rsplit(':').next().unwrap_or(path);
            is_ours |= name == "gpu_test" || path.ends_with("gpugate::test");
            is_test |= path != "test" && name != "rstest" && name.contains("test")
                || name == "quickcheck"
                || path == "cfg_attr" && attribute.contains("::test");
        }
        if line.split_whitespace().any(|word| word == "fn") {
            if is_test && !is_ours {
                return true;
            }
            (is_test, is_ours) = (false, false);
        }
    }
    false
}

/// The tests that the target would have with the default harness.
fn under_libtest(
    project: &Project,
    arguments: &Arguments,
    stage: &Stage,
    binary: &Binary,
) -> Result<Vec<String>> {
    let target = &binary.target;
    let mut rustc = cargo::command(project, "rustc");
    let usual = if arguments.is_given("release") { "bench" } else { "test" };
    let profile = arguments.values("cargo-profile").last().unwrap_or(usual);
    rustc.args(["--package", &target.package, "--profile", profile, cargo::JSON]);
    match target.kind == Kind::LIB || target.is_for_host() {
        true => rustc.arg("--lib"),
        false => rustc.arg(format!("--{}={}", target.kind, target.name)),
    };
    const PASSED_ON: [&str; 5] = ["features", "target", "locked", "offline", "frozen"];
    let passed_on = arguments.options.iter().filter(|option| {
        option.role == Role::Everywhere
            || option.name == "target-dir"
            || PASSED_ON.iter().any(|end| option.name.ends_with(end))
    });
    rustc.args(passed_on.map(|option| option.spelt(&option.name)));
    rustc.args(["--", "--test", "--cap-lints=allow"]);
    let messages = capture(rustc)?;
    let program = cargo::last_test_binary(&messages).context("cargo built no test binary")?;
    let rebuilt = LibtestBinary { program, ..stage.build.behind_runner(binary) };
    Ok(rebuilt.list(stage.build.command(&rebuilt))?)
}

#[cfg(test)]
mod tests {
    use super::looks_suspect;

    #[test]
    fn only_unclaimed_test_attributes_cost_a_second_build() {
        for suspect in [
            "#[tokio::test]\nasync fn a() {}",
            "#[gpu_test]\nfn a() {}\n#[test_case(1)] fn b(n: u8) {}",
            "#[rstest]\n#[tokio::test(flavor = \"multi_thread\")]\npub async fn a() {}",
            "#[cfg_attr(unix, async_std::test)]\nasync fn a() {}",
        ] {
            assert!(looks_suspect(suspect), "{suspect}");
        }
        for sound in [
            "#[gpu_test(\n  gpus = 2,\n)]\n#[tokio::test]\nasync fn a() {}",
            "#[tokio::test]\n#[gpugate::test]\nasync fn a() {}",
            "#[cfg(test)]\nmod tests {\n#[test]\nfn a() {}\n}",
            "// #[tokio::test]\nfn a() {}",
        ] {
            assert!(!looks_suspect(sound), "{sound}");
        }
    }
}
