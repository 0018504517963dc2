//! The sanitizer, activity and the trial of a device, for plain tests that have no drop-in.

use gpugate_rules::{Activity, Outcome, Verdict};
use gpugate_testkit::{Project, Runner, Scenario, repository};

use crate::cli::{GPUGATE, gpugate};

const RACES: &str = r#"
    mod support;
    fn launch(kernel: &std::ffi::CStr) {
        support::open_device();
        support::launch_block(c"", kernel, 64, 0);
    }
    #[test] fn healthy() { launch(c"store") }
    #[test] fn racy() { launch(c"race") }"#;

#[test]
fn a_finding_fails_its_plain_test_and_update_proposes_it_for_that_tool() {
    let project = Project::new("wrap_sanitizer").support().file("tests/gpu.rs", RACES);
    let project = project.on(&Scenario::h100());
    let project = project.env("CUDA_PATH", repository().join("harness/testing/fake"));
    project.set_runner(&[GPUGATE, "wrap"]);
    let mut cargo_test = project.runner(Runner::CargoTest);
    let ran = project.output(cargo_test.env("GPUGATE_SANITIZER", "racecheck"));
    ran.exited(101).says("1 passed; 1 failed").says("planted.cu:8");

    gpugate(&project, "run --sanitizer racecheck").exited(100).says("Red: 1 failed, 1 passed");
    gpugate(&project, "skiplist update --bug FIXTURE-7311 --accept")
        .says("sanitizer.tool == racecheck");
    let results = gpugate(&project, "run --sanitizer racecheck").exited(0).results();
    assert_eq!(results["racy"].judgement.verdict, Verdict::Xfail);

    project.write("skiplists/needs.toml", "[[require]]\ntests = '*'\ngpus = 1\n");
    let results = gpugate(&project, "run --activity").exited(0).results();
    assert!(
        results.values().all(|it| matches!(it.measured.activity, Some(Activity::Unwatched(_))))
    );
}

#[test]
fn plain_tests_that_meet_a_lost_gpu_get_no_proposal() {
    let project = Project::new("wrap_lost").plain_fixture("sickness").on(&Scenario::h100());
    let project = project.env("FIXTURE_INCIDENT", "lost");
    let ran = gpugate(&project, "run -- --test-threads=1 --no-fail-fast");
    let results = ran.exited(100).says("is sick").never_says("skiplist update").results();
    let is_machines = |outcome| matches!(outcome, Outcome::MachineFailure(_));
    assert_eq!(
        results.into_values().filter(|it| is_machines(it.judgement.outcome.clone())).count(),
        7
    );
    gpugate(&project, "skiplist update --bug FIXTURE-7311 --accept").never_says("[[xfail]]");
    assert!(!project.path("skiplists").exists());
}
