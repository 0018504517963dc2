//! `GPUGATE_SANITIZER`, with a stand-in for compute-sanitizer.

use gpugate_rules::SanitizerTool;
use gpugate_testkit::{Project, Runner, Scenario, repository};

use crate::expect::{Expect, FAILS, XFAILS, check};
use crate::watch::{process_count, take_journal};

fn project(name: &str) -> Project {
    let project = Project::new(name).fixture("planted").on(&Scenario::h100());
    project.env("CUDA_PATH", repository().join("harness/testing/fake"))
}

#[test]
fn each_tool_fails_exactly_the_test_with_its_fault_and_workers_stay_warm() {
    let project = project("sanitizer_tools");
    for tool in SanitizerTool::ALL {
        let mut command = project.runner(Runner::CargoTest);
        let ran =
            project.output(command.arg("--test-threads=1").env("GPUGATE_SANITIZER", tool.name()));
        check(&ran, Runner::CargoTest, 404, &[(&format!("{tool}::planted"), FAILS, "planted.cu:")]);
        // One worker before the finding, one after it, and one to see whether the test fails alone.
        assert_eq!(process_count(&take_journal(&project, "pids"), ""), 3);
    }
}

#[test]
fn entries_can_name_the_tool() {
    let list = "[[xfail]]\ntests = 'memcheck::planted'\nwhen = 'sanitizer.tool == memcheck'\n\
        matches = 'Invalid __global__ write'\nbug = 'FIXTURE-1'\n\
        [[skip]]\ntests = 'racecheck::planted'\nwhen = 'sanitizer'\nreason = 'too slow'\n";
    let project = project("sanitizer_entries").file("skiplists/tools.toml", list);
    let verdicts = |tool: Option<&str>| {
        let mut command = project.runner(Runner::Nextest);
        let ran =
            project.output(command.arg("planted").envs(tool.map(|it| ("GPUGATE_SANITIZER", it))));
        Vec::from_iter(
            ran.exited(0).results().into_values().map(|it| Expect::Gets(it.judgement.verdict)),
        )
    };
    let passes = Expect::Gets(gpugate_rules::Verdict::Pass);
    assert_eq!(verdicts(None), [passes; 4]);
    assert_eq!(verdicts(Some("memcheck")), [passes, XFAILS, passes]);
}

#[test]
fn a_tool_that_is_missing_or_refuses_passes_nothing() {
    let project = project("sanitizer_errors").env("GPUGATE_SANITIZER", "memcheck");
    let run = |name, value| {
        project.output(project.runner(Runner::CargoTest).arg("memcheck::a::t0").env(name, value))
    };
    run("FAKE_SANITIZER_REFUSES", "1")
        .exited(101)
        .says("cannot check this test")
        .says("not supported");
    run("CUDA_PATH", "/nowhere").exited(101).says("compute-sanitizer was not found");
    run("GPUGATE_ISOLATION", "none").exited(101).says("needs bodies to run in workers");
    run("GPUGATE_SANITIZER", "memchek").exited(101).says("did you mean `memcheck`");
    assert!(!project.path("pids.journal").exists(), "no body ran unchecked");
}
