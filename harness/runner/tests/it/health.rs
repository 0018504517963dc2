//! A sick device is the machine's failure, and fails no test that could run elsewhere.

use gpugate_rules::{Outcome, ProblemKind, Verdict};
use gpugate_testkit::{Fault, Project, Ran, Runner, Scenario, attribute};

const NEEDS_A_GPU: &str = "[[require]]\ntests = '*'\ngpus = 1\n";
const IN_ORDER: &str = "--test-threads=1";

fn project(name: &str, scenario: &Scenario) -> Project {
    let project = Project::new(name).drop_in().plain_fixture("sickness");
    project.file("skiplists/gpu.toml", NEEDS_A_GPU).on(scenario)
}

/// A letter for each test in the order of their names: passed, the machine's failure, or its own.
fn outcomes(ran: &Ran) -> String {
    let letter = |result: gpugate_rules::ResultRecord| match result.judgement.outcome {
        Outcome::MachineFailure(_) if result.judgement.verdict == Verdict::Fail => 'm',
        _ if result.judgement.verdict == Verdict::Pass => '.',
        _ => 'f',
    };
    ran.results().into_values().map(letter).collect()
}

fn kinds(ran: &Ran) -> Vec<ProblemKind> {
    ran.problems().iter().map(|problem| problem.kind).collect()
}

#[test]
fn one_sick_device_of_four_is_taken_out_and_fails_the_run_once() {
    let mut scenario = Scenario::gpus(4);
    scenario.gpus[0].faults.insert("cuDevicePrimaryCtxRetain".into(), Fault::Error(214));
    let project = project("health_one_of_four", &scenario);
    for runner in Runner::BOTH {
        let ran = project.run(runner, &["--test-threads=4"]);
        assert_ne!(ran.code, Some(0), "{ran}");
        ran.says("GPU 0 (NVIDIA H100 80GB HBM3) is sick").says("214");
        assert_eq!(
            (outcomes(&ran).as_str(), kinds(&ran)),
            ("........", vec![ProblemKind::SickDevice])
        );
    }
}

#[test]
fn a_device_that_is_lost_in_a_test_is_excused_by_no_entry() {
    let xfail = "[[xfail]]\ntests = ['b*', 'c*']\nbug = 'FIXTURE-1'\n";
    for runner in Runner::BOTH {
        let project = project("health_lost", &Scenario::h100()).file("skiplists/bugs.toml", xfail);
        let ran = project.env("FIXTURE_INCIDENT", "lost").run(runner, &[IN_ORDER]);
        assert_eq!(
            (outcomes(&ran).as_str(), kinds(&ran)),
            (".mmmmmmm", vec![ProblemKind::SickDevice])
        );
        ran.says("999").says("NVML reported Xid 79");
    }
}

#[test]
fn the_tests_after_a_loss_go_to_another_device() {
    let project = project("health_moved", &Scenario::gpus(2)).env("FIXTURE_INCIDENT", "lost");
    let ran = project.run(Runner::Nextest, &[IN_ORDER]);
    assert_eq!(outcomes(ran.exited(100)), ".m......");
}

#[test]
fn a_driver_that_hangs_costs_one_deadline() {
    let project = project("health_hung", &Scenario::gpus(2)).env("FIXTURE_INCIDENT", "hang");
    let ran = project.run(Runner::Nextest, &[IN_ORDER]);
    assert_eq!(outcomes(ran.exited(100)), ".mmmmmmm");
    // The probe, the first worker, and a trial of each device. No second worker waits in vain.
    let processes = project.fake().events().iter().filter(|event| event.device.is_none()).count();
    assert_eq!(processes, 4);
}

#[test]
fn a_tests_own_fault_stays_its_own_and_has_its_xid() {
    let project = project("health_xid", &Scenario::h100()).env("FIXTURE_INCIDENT", "fault");
    let ran = project.run(Runner::Nextest, &[IN_ORDER]);
    assert_eq!((outcomes(&ran).as_str(), kinds(&ran)), (".f......", vec![]));
    ran.says("NVML reported Xid 31 on GPU 0");
}

#[test]
fn under_mps_a_fault_fails_no_neighbour() {
    let scenario = Scenario::h100().attribute(attribute::MPS_ENABLED, 1);
    let project = project("health_mps", &scenario).env("FIXTURE_INCIDENT", "fault");
    assert_eq!(outcomes(&project.run(Runner::Nextest, &["--test-threads=8"])), ".f......");

    project.write(".config/gpugate.toml", "[workers]\nshare_under_mps = true\n");
    project.write("skiplists/faults.toml", "[[mark]]\ntests = 'b*'\nexpect_fault = true\n");
    assert_eq!(outcomes(project.run(Runner::Nextest, &["--test-threads=8"]).exited(0)), "........");
}

#[test]
fn a_test_waits_when_mps_has_too_many_clients() {
    let scenario = Scenario { most_mps_clients: 2, ..Scenario::h100() };
    let project = project("health_mps_clients", &scenario.attribute(attribute::MPS_ENABLED, 1));
    project.write(".config/gpugate.toml", "[workers]\nshare_under_mps = true\n");
    project.write("skiplists/alone.toml", "[[mark]]\ntests = '*'\nisolated = true\n");
    assert_eq!(outcomes(project.run(Runner::Nextest, &["--test-threads=8"]).exited(0)), "........");
}
