//! Tests that need much device memory, and devices that others have filled.

use gpugate_rules::{Outcome, ProblemKind, Verdict};
use gpugate_testkit::{Gpu, Library, Project, Ran, Runner, Scenario, attribute};

use crate::watch::take_journal;

const AT_ONCE: &str = "--test-threads=8";
const RERUN: &str = "so this is its result with the device to itself";

fn project(name: &str, scenario: &Scenario) -> Project {
    Project::new(name).fixture("memory").on(scenario)
}

/// The messages of its tests, all of which must have passed.
fn notes(ran: &Ran, count: usize) -> String {
    let results = ran.exited(0).results();
    assert_eq!(results.values().filter(|it| it.judgement.verdict == Verdict::Pass).count(), count);
    results.values().map(|result| result.judgement.message()).collect()
}

#[test]
fn a_test_that_others_crowd_out_runs_again_alone_and_is_packed_from_then_on() {
    let project = project("memory_learnt", &Scenario::h100());
    let tests = ["large::", "small::", AT_ONCE];
    let first =
        project.output(project.runner(Runner::Nextest).args(tests).env("FIXTURE_MEET", "1"));
    assert!(notes(&first, 7).contains(RERUN));
    for result in first.results().values().filter(|it| it.test.starts_with("large")) {
        assert_eq!(result.measured.peak_memory.unwrap().0 >> 30, 47, "60% of the device");
    }
    for runner in Runner::BOTH {
        take_journal(&project, "tries");
        assert_eq!(notes(&project.run(runner, &tests), 7), "");
        assert_eq!(take_journal(&project, "tries").len(), 3);
    }
}

#[test]
fn a_peak_that_cannot_be_measured_is_taken_for_the_whole_device() {
    let project = project("memory_unmeasured", &Scenario::h100().without(Library::Nvml));
    let tests = ["large::_number_1", "large::_number_2", AT_ONCE];
    let first =
        project.output(project.runner(Runner::Nextest).args(tests).env("FIXTURE_MEET", "1"));
    assert!(notes(&first, 2).contains("its peak could not be measured"));
    assert_eq!(notes(&project.run(Runner::Nextest, &tests), 2), "");
}

#[test]
fn declared_memory_packs_the_first_run_and_skips_on_a_smaller_device() {
    let project = project("memory_declared", &Scenario::h100());
    let ran = project.run(Runner::CargoTest, &["declares", AT_ONCE]);
    assert_eq!(notes(&ran, 3), "");
    ran.says("1 ignored").says("100GiB");
}

#[test]
fn running_out_alone_is_a_failure_and_is_not_tried_again() {
    let project = project("memory_alone", &Scenario::h100());
    let ran = project.run(Runner::Nextest, &["too_large"]);
    ran.exited(100).says("CUDA_ERROR_OUT_OF_MEMORY").never_says(RERUN);
    assert_eq!(take_journal(&project, "too_large").len(), 1);
    assert_eq!(ran.problems(), []);
}

#[test]
fn running_out_of_memory_hides_no_other_failure() {
    let project = project("memory_and_more", &Scenario::h100());
    let ran = project.run(Runner::Nextest, &["small::", "unlucky", "--test-threads=1"]);
    ran.exited(100).says("4 passed, 1 failed").never_says(RERUN);
}

#[test]
fn a_learnt_peak_keeps_no_test_from_trying_beside_a_stranger() {
    let project = project("memory_adapts", &Scenario::h100()).env("GPUGATE_DEVICE_WAIT", "1s");
    assert_eq!(notes(&project.run(Runner::Nextest, &["takes_most"]), 1), "");
    let _stranger = project.fake().hold_memory(0, 30_000);
    assert_eq!(notes(&project.run(Runner::Nextest, &["takes_most"]), 1), "");
}

#[test]
fn tests_go_to_the_device_that_no_stranger_has_filled() {
    let project = project("memory_stranger", &Scenario::gpus(2));
    for mebibytes in [81_000, 60_000] {
        let _stranger = project.fake().hold_memory(0, mebibytes);
        let ran = project.run(Runner::Nextest, &["small::", "large::_number_1", AT_ONCE]);
        assert!(!notes(&ran, 5).contains("other programs"));
        assert!(ran.results().values().all(|result| result.devices == [1]), "{ran}");
    }
}

#[test]
fn with_nowhere_to_go_the_run_waits_once_and_names_who_holds_the_memory() {
    let project = project("memory_full", &Scenario::h100()).env("GPUGATE_DEVICE_WAIT", "1s");
    project.write("skiplists/bugs.toml", "[[xfail]]\ntests = 'large::*'\nbug = 'FIXTURE-1'\n");
    for (mebibytes, tests, held) in [(81_000, "small::", "79.1GiB"), (60_000, "large::", "58.5GiB")]
    {
        let _stranger = project.fake().hold_memory(0, mebibytes);
        let ran = project.run(Runner::Nextest, &[tests, "--test-threads=1"]);
        ran.exited(100).says(&format!("process {} (", std::process::id())).says(held);
        let is_machines = |outcome| matches!(outcome, Outcome::MachineFailure(_));
        assert!(ran.results().into_values().all(|it| is_machines(it.judgement.outcome)), "{ran}");
        assert_eq!(
            Vec::from_iter(ran.problems().iter().map(|it| it.kind)),
            [ProblemKind::FullDevice]
        );
    }
}

#[test]
fn a_file_is_no_leak_on_an_integrated_gpu() {
    let gpu = Gpu::model("Integrated", (12, 1), 1 << 24, 48).attribute(attribute::INTEGRATED, 1);
    let scenario = Scenario { counts_cached_files: true, ..Scenario::of([gpu]) };
    for scenario in [scenario.clone(), scenario.without(Library::Nvml)] {
        let project = project("memory_integrated", &scenario);
        let ran = project.run(Runner::Nextest, &["writes_"]);
        for number in 1..=take_journal(&project, "files").len() {
            std::fs::remove_file(project.path(&format!("{number}.big"))).unwrap();
        }
        let verdicts = Vec::from_iter(ran.results().into_values().map(|it| it.judgement.verdict));
        assert_eq!(verdicts, [Verdict::Pass, Verdict::Fail], "{ran}");
    }
}
