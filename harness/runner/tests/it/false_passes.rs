//! Nothing passes unless its body ran.

use gpugate_testkit::{Project, Runner, Scenario, Status};

use crate::expect::{Expect, FAILS, XFAILS};

/// nextest is given the listing of `$LISTED`, and then runs `$RUN`.
const SWITCH: &str = "#!/bin/sh\nshift\ncase \"$*\" in *--list*) exec \"$LISTED\" \"$@\";; esac\nexec \"$RUN\" \"$@\"\n";

fn source(attributes: &str, name: &str) -> String {
    format!("gpugate::main!();\n#[gpugate::gpu_test]\n{attributes}\nfn {name}() {{}}\n")
}

#[test]
fn a_test_that_changed_after_listing_fails() {
    let project = Project::new("changes")
        .test("plain", &source("", "subject"))
        .test("renamed", &source("", "other"))
        .test("ignored", &source("#[ignore]", "subject"))
        .test("skipped", &source("#[gpugate::mark(requires = \"wsl\")]", "subject"))
        .file("switch.sh", SWITCH)
        .on(&Scenario::h100());
    let runner = format!("target.'cfg(all())'.runner = ['sh', {:?}]", project.path("switch.sh"));
    for (listed, run, ignored, said) in [
        ("plain", "renamed", "default", "no test named `subject`"),
        ("plain", "ignored", "default", "has become ignored"),
        ("plain", "skipped", "default", "has become skipped"),
        ("ignored", "plain", "only", "has stopped being ignored"),
        ("skipped", "skipped", "all", "forced to run, but is skipped: needs wsl, which is false"),
    ] {
        for isolation in ["warm", "process", "none"] {
            let mut command = project.runner(Runner::Nextest);
            command.args(["--test", "plain", "--run-ignored", ignored, "--config", &runner]);
            command.env("LISTED", project.binary(listed)).env("RUN", project.binary(run));
            let ran = project.output(command.env("GPUGATE_ISOLATION", isolation));
            assert_eq!(ran.exited(100).says(said).statuses()["subject"], Status::Fail);
        }
    }
}

#[test]
fn a_binary_that_is_rebuilt_during_its_run_crosses_no_wires() {
    let source = "gpugate::main!();\n\
        #[gpugate::gpu_test] fn a_rebuilds() {\n\
            let (new, own) = (std::env::var(\"NEW\").unwrap(), std::env::current_exe().unwrap());\n\
            std::fs::rename(new, own).unwrap();\n}\n\
        #[gpugate::gpu_test(isolated)] fn b_follows() {}\n";
    let other =
        "gpugate::main!();\n#[gpugate::gpu_test] fn one() {}\n#[gpugate::gpu_test] fn two() {}\n";
    let project =
        Project::new("rebuilt").test("old", source).test("new", other).on(&Scenario::h100());
    for name in ["old", "new"] {
        std::fs::copy(project.binary(name), project.path(name)).unwrap();
    }
    let mut command = project.command(project.path("old"));
    let ran = project.output(command.arg("--test-threads=1").env("NEW", project.path("new")));
    ran.exited(101).says("the test binary was rebuilt during the run");
    assert_eq!(ran.statuses().into_values().collect::<Vec<_>>(), [Status::Pass, Status::Fail]);
}

#[test]
fn asking_for_the_manifest_stands_in_for_no_run() {
    let project = Project::new("manifest").test("gpu", &source("#[should_panic]", "subject"));
    let project = project.on(&Scenario::h100()).env("GPUGATE_MANIFEST", "manifest.json");
    project.run(Runner::CargoTest, &[]).exited(101).says("did not panic");
    assert!(!project.path("manifest.json").exists());
    project.run(Runner::CargoTest, &["--list"]).exited(0);
    assert!(project.read("manifest.json").contains("subject"));
}

const DOUBTFUL: &str = r#"
    mod support;
    use gpugate::gpu_test;
    gpugate::main!();

    #[gpu_test(xfail(bug = "FIXTURE-1", matches = "known"))]
    fn says_known_and_faults() {
        support::launch_fault(support::ILLEGAL_ADDRESS);
        panic!("known");
    }
    #[gpu_test(xfail(bug = "FIXTURE-1", matches = "ILLEGAL_ADDRESS"))]
    fn faults_as_expected() {
        support::launch_fault(support::ILLEGAL_ADDRESS);
    }
    #[gpu_test(flaky(bug = "FIXTURE-1", matches = "at first"))]
    fn skips_when_retried() {
        support::note("attempts", "one");
        assert!(support::notes("attempts") > 1, "at first");
        gpugate::skip!("second thoughts");
    }
    #[gpu_test]
    fn has_no_device_to_check() {}
    #[gpu_test(xfail(bug = "FIXTURE-1", matches = "the middle"))]
    fn says_a_great_deal() {
        panic!("{0} the middle {0}", "x".repeat(1 << 20));
    }"#;

#[test]
fn a_verdict_that_is_in_doubt_is_no_pass() {
    let list = "[[require]]\ntests = 'has_no*'\ngpus = 0\n[[mark]]\ntests = 'has_no*'\nleak_check = true\n";
    let project = Project::new("doubtful").support().test("gpu", DOUBTFUL).on(&Scenario::h100());
    project.write("skiplists/leaks.toml", list);
    let ran = project.run(Runner::CargoTest, &[]);
    let table = [
        ("says_known_and_faults", FAILS, "it also faulted the device"),
        ("faults_as_expected", XFAILS, ""),
        ("skips_when_retried", FAILS, "the retry skipped, so the failure stands"),
        ("has_no_device_to_check", FAILS, "`leak_check` cannot be made"),
        ("says_a_great_deal", XFAILS, "bytes left out"),
    ];
    let statuses = ran.results().into_iter().map(|(name, it)| (name, it.judgement));
    for (name, judgement) in statuses {
        let (_, expected, text) = table.iter().find(|row| row.0 == name).unwrap();
        assert_eq!(Expect::Gets(judgement.verdict), *expected, "{name}");
        assert!(judgement.message().contains(text), "{name}: {}", judgement.message());
    }
    assert_eq!(ran.exited(101).results().len(), table.len());
    assert!(ran.record_files[0].metadata().unwrap().len() < 200 << 10);
}
