//! The fact `build`, for binaries on gpugate's runner and for plain ones.

use gpugate_testkit::{Project, Ran, Runner, Scenario, Status};

use super::{assert_row, on};
use crate::cli::{GPUGATE, gpugate};

/// Each body checks the plan against what cargo told the build script.
const PLAIN: &str = r#"
#[test] fn in_debug() { assert_eq!(env!("BUILT_AS"), "debug") }
#[test] fn in_release() { assert_eq!(env!("BUILT_AS"), "release") }
"#;

const ON_THE_RUNNER: &str = r#"
gpugate::main!();
#[gpugate::test(requires = "build == debug")]
fn runner_debug() { assert_eq!(env!("BUILT_AS"), "debug") }
#[gpugate::test(requires = "build == release")]
fn runner_release() { assert!(env!("BUILT_AS") == "release" && !gpugate::holds!("build == debug")) }
"#;

const BUILD_SCRIPT: &str = r#"
fn main() { println!("cargo::rustc-env=BUILT_AS={}", std::env::var("PROFILE").unwrap()) }
"#;

const LIST: &str = r#"
require = [
    { tests = ["in_debug"], requires = "build == debug" },
    { tests = ["in_release"], requires = "build == release" },
]
"#;

fn plain(project: Project) -> Project {
    let project = project.file("build.rs", BUILD_SCRIPT).file("src/lib.rs", PLAIN);
    project.set_runner(&[GPUGATE, "wrap"]);
    project.file("skiplists/build.toml", LIST)
}

/// A package with no dependencies, which each further profile builds in a moment.
fn small(name: &str, profiles: &str) -> Project {
    let manifest = format!("[workspace]\n[package]\nname = {name:?}\nedition = '2024'\n{profiles}");
    plain(Project::new(name)).file("Cargo.toml", &manifest)
}

fn cargo(project: &Project, arguments: &str) -> Ran {
    project.output(project.command(env!("CARGO")).args(arguments.split(' ')))
}

#[track_caller]
fn passed(ran: &Ran) -> Vec<String> {
    let statuses = ran.exited(0).statuses().into_iter();
    statuses.filter(|(_, status)| *status == Status::Pass).map(|(name, _)| name).collect()
}

const PROFILES: &str = "
[profile.ci]
inherits = 'test'
opt-level = 1
[profile.fast]
inherits = 'bench'
[profile.checked]
inherits = 'fast'
debug-assertions = true
";

#[test]
fn a_plain_binary_follows_its_profile() {
    let project = small("build-profiles", PROFILES).env("CARGO_PROFILE_BY_ENV_INHERITS", "fast");
    let config = project.read(".cargo/config.toml") + "[profile.configured]\ninherits = 'dev'\n";
    project.write(".cargo/config.toml", &config);
    for (profile, expected) in [
        ("test", "in_debug"),
        ("release", "in_release"),
        ("ci", "in_debug"),
        ("checked", "in_release"),
        ("configured", "in_debug"),
        ("by-env", "in_release"),
    ] {
        for command in ["test --lib --profile", "nextest run --cargo-profile"] {
            assert_eq!(passed(&cargo(&project, &format!("{command} {profile}"))), [expected]);
        }
    }
    let project = project.env("RUSTC_BOOTSTRAP", "1");
    let project = project.env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true");
    assert_eq!(passed(&cargo(&project, "test --lib --profile checked")), ["in_release"]);
}

#[test]
fn an_archive_keeps_its_build_and_a_lane_is_held_to_it() {
    let project = small("build-archive", PROFILES);
    cargo(&project, "nextest archive --cargo-profile checked --archive-file a.tar.zst").exited(0);
    let archive = "--archive-file a.tar.zst --workspace-remap .";
    assert_eq!(passed(&cargo(&project, &format!("nextest run {archive}"))), ["in_release"]);
    let saving =
        gpugate(&project, &format!("run --save-lane fast --allow-no-gpu-tests -- {archive}"));
    assert_eq!(passed(&saving), ["in_release"]);

    gpugate(&project, "probe --diff ci/machines/fast.json").exited(0);
    gpugate(&project, "plan --machine fast").exited(0).says("build is release");
    gpugate(&project, "plan").exited(0).says("build is debug");
    gpugate(&project, "run --lane fast").exited(100).says("build is release in the lane");
}

#[test]
fn a_plain_binary_of_an_unknown_profile_is_undecided() {
    let project = small("build-unknown", "");
    cargo(&project, "test --lib --profile adhoc --config profile.adhoc.inherits='release'")
        .exited(101)
        .says("defines the profile `adhoc`")
        .says("0 passed; 2 failed");
}

/// With this profile, cargo puts release builds in the folder `debug`. They are left
/// unoptimised, to compile quickly.
const TESTS_AS_RELEASE: &str = "[profile.test]\ninherits = 'release'\nopt-level = 0\n";

#[test]
fn a_binary_on_the_runner_knows_its_build_where_its_neighbour_cannot() {
    let project = plain(Project::new("build-runner").test("gpu", ON_THE_RUNNER));
    for runner in Runner::BOTH {
        assert_eq!(passed(&project.run(runner, &[])), ["in_debug", "runner_debug"]);
    }
    let project = project.manifest(TESTS_AS_RELEASE);
    for runner in Runner::BOTH {
        let ran = project.run(runner, &[]);
        let statuses = ran.says("leave it open").statuses();
        let expected = [
            ("in_debug", Status::Fail),
            ("in_release", Status::Fail),
            ("runner_debug", Status::Skip),
            ("runner_release", Status::Pass),
        ];
        assert_eq!(statuses, expected.map(|(name, status)| (name.to_owned(), status)).into());
    }
}

#[test]
fn a_machine_has_no_build() {
    let rig = on(Scenario::h100());
    rig.run(&["probe", "--check", "build == debug"]).exited(3).says("belongs to a test binary");
    rig.run(&["probe", "--json"]).exited(0).never_says("\"build\"");
    assert_row(&rig.run(&["facts"]).stdout, "build word `release` if");
}
