//! Cargo's and nextest's own settings mean to gpugate what they mean to them.

use std::collections::BTreeSet;

use gpugate_testkit::{Project, Ran};

use crate::cli::{command, gpugate, path_without_nextest};

const PASSES: &str = "#[test] fn passes() {}";

#[test]
fn a_build_scripts_library_is_found_in_either_of_cargos_layouts() {
    let script = r#"fn main() {
        let out = std::env::var("OUT_DIR").unwrap();
        let mut rustc = std::process::Command::new(std::env::var("RUSTC").unwrap());
        assert!(rustc.args(["--crate-type=cdylib", "native.rs", "--out-dir", &out]).status().unwrap().success());
        println!("cargo::rustc-link-search=native={out}");
    }"#;
    let source = "#[link(name = \"native\")] unsafe extern \"C\" { safe fn seven() -> u8; }
        #[test] fn calls() { assert_eq!(seven(), 7) }";
    let project = Project::bare("installs-layout")
        .file("build.rs", script)
        .file("native.rs", "#[no_mangle] pub extern \"C\" fn seven() -> u8 { 7 }")
        .file("tests/my-test.rs", source);
    let is_green = |project: &Project| {
        gpugate(project, "plan").exited(0).says("calls");
        for path in [std::env::var_os("PATH").unwrap(), path_without_nextest()] {
            let ran = project.output(command(project, "run").env("PATH", path));
            assert_eq!(&*ran.exited(0).results()["calls"].binary.0, "installs-layout::my-test");
        }
    };
    is_green(&project);
    let (build_folder, records) = (project.path("new-layout"), project.path("target/gpugate"));
    is_green(
        &project
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", "true")
            .env("GPUGATE_OUTPUT", records)
            .env("CARGO_TARGET_DIR", build_folder),
    );
}

#[test]
fn binaries_have_nextests_ids_under_cargo_test_too() {
    let with_main = format!("fn main() {{}} {PASSES}");
    let project = Project::bare("installs-ids")
        .file("src/lib.rs", PASSES)
        .file("src/main.rs", &with_main)
        .file("src/bin/a-tool.rs", &with_main)
        .file("tests/same.rs", PASSES)
        .file("examples/same.rs", &with_main)
        .file("benches/same.rs", PASSES);
    let ids = |ran: Ran| {
        let result = |record| match record {
            gpugate_rules::Record::Result(result) => Some(result.binary),
            _ => None,
        };
        BTreeSet::from_iter(ran.exited(0).records().into_iter().filter_map(result))
    };
    let run = || command(&project, "run -- --all-targets");
    let by_nextest = ids(project.output(&mut run()));
    assert_eq!(by_nextest.len(), 6);
    assert_eq!(ids(project.output(run().env("PATH", path_without_nextest()))), by_nextest);
}

#[test]
fn a_plan_has_the_variables_of_cargos_configuration() {
    let list = "[[require]]\ntests = 'passes'\nrequires = \"env('BACKEND') == 'cuda' && env('FORCED') == 'yes'\"";
    let project =
        Project::bare("installs-env").file("tests/a.rs", PASSES).file("skiplists/a.toml", list);
    let table = "[env]\nBACKEND = 'cuda'\nFORCED = { value = 'yes', force = true }\n";
    project.write(".cargo/config.toml", &(project.read(".cargo/config.toml") + table));
    let project = project.env("FORCED", "no");
    gpugate(&project, "run").exited(0).says("Green: 1 passed");
    gpugate(&project, "plan").exited(0).never_says("skip");
    let project = project.env("BACKEND", "cpu");
    gpugate(&project, "run").exited(0).says("1 skipped");
    gpugate(&project, "plan").exited(0).says("skip");
}

#[test]
fn nextests_settings_reach_each_of_its_steps() {
    let project = Project::bare("installs-nextest").file("tests/a.rs", PASSES);
    let mut old = command(&project, "run");
    project.output(old.env("__NEXTEST_TEST_VERSION", "0.9.137")).exited(92).says("0.9.138");

    let mut json = command(&project, "run");
    json.env("NEXTEST_MESSAGE_FORMAT", "libtest-json")
        .env("NEXTEST_EXPERIMENTAL_LIBTEST_JSON", "1");
    let ran = project.output(&mut json);
    assert!(ran.exited(0).says("Green").stdout.lines().all(|line| line.starts_with('{')), "{ran}");

    project.write(".config/nextest.toml", "nextest-version = '99.0.0'");
    project.write("other.toml", "");
    gpugate(&project, "run").exited(92);
    gpugate(&project, "run -- --override-version-check").exited(0);
    gpugate(&project, "run -- --config-file other.toml").exited(0);
}

#[test]
fn a_missing_target_runner_is_named() {
    let project = Project::bare("installs-runner").file("tests/a.rs", PASSES);
    project.set_runner(&[crate::cli::GPUGATE, "wrap", "no-such-runner"]);
    for arguments in ["run", "plan"] {
        gpugate(&project, arguments)
            .exited(2)
            .says("the target runner `no-such-runner` is not installed");
    }
    for runner in gpugate_testkit::Runner::BOTH {
        project.run(runner, &[]).says("cannot start the target runner no-such-runner");
    }
}
