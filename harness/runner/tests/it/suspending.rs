//! Ctrl-Z stops a run's bodies and its clocks, and holds up no other run.

use std::os::unix::process::CommandExt;
use std::process::Child;
use std::time::Duration;

use gpugate_testkit::{Project, Runner, Scenario};

use crate::watch::{finish, hanging, signal, start, take_journal, until, until_nothing_is_left};

const SOURCE: &str = r#"
gpugate::main!();
#[path = "support/mod.rs"] mod support;

#[gpugate::gpu_test(timeout = "4s")]
fn waits_for_a_file() {
    support::note("waiting", &std::process::id().to_string());
    while std::fs::remove_file("go").is_err() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}
"#;

/// Sends a signal as a terminal does, to the run's process group.
fn signal_run(name: &str, run: &Child) {
    signal(name, &format!("-{}", run.id()));
}

fn is_suspended(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") T ")
}

#[test]
fn a_suspended_body_stands_still_and_does_not_time_out() {
    let project = Project::new("suspended").fixture("verdicts").test("gpu", SOURCE);
    let project = project.on(&Scenario::h100());
    for runner in Runner::BOTH {
        let run = start(project.runner(runner).arg("waits_for_a_file").process_group(0));
        let journal = project.path("waiting.journal");
        until("the body runs", || std::fs::read(&journal).is_ok_and(|text| text.ends_with(b"\n")));
        let worker = take_journal(&project, "waiting").remove(0);
        signal_run("TSTP", &run);
        until("the worker is suspended", || is_suspended(&worker));
        std::thread::sleep(Duration::from_millis(4_500));
        signal_run("CONT", &run);
        until("the worker goes on", || !is_suspended(&worker));
        project.write("go", "");
        finish(run).exited(0).says("1 passed");
    }
}

#[test]
fn a_queued_run_that_is_suspended_lets_later_runs_pass() {
    let project = Project::new("suspended_in_queue").fixture("waiting").on(&Scenario::h100());
    let claims = || {
        let folder = project.runtime().read_dir().unwrap().next().unwrap().unwrap().path();
        let files = folder.join("leases").read_dir().unwrap().flatten();
        files.filter(|file| file.path().extension() == Some("json".as_ref())).count()
    };
    for runner in Runner::BOTH {
        let (holder, ..) = hanging(&project, &mut project.runner(Runner::Nextest));
        until("only the holder has a claim", || claims() == 1);
        let queued = start(project.runner(runner).arg("queues").process_group(0));
        until("the exclusive test is in the queue", || claims() == 2);
        signal_run("TSTP", &queued);
        project.run(Runner::Nextest, &["shares::_a_1_1::_b_1_1"]).exited(0).says("1 passed");

        signal_run("INT", &holder);
        finish(holder);
        signal_run("CONT", &queued);
        finish(queued).exited(0).says("1 passed");
        until_nothing_is_left(&project);
    }
}

#[test]
fn the_notice_of_a_long_wait_is_not_captured() {
    let project = Project::new("long_wait").fixture("waiting").on(&Scenario::h100());
    let (holder, ..) = hanging(&project, &mut project.runner(Runner::Nextest));
    let log = std::fs::File::create(project.path("log")).unwrap();
    let mut queued = project.runner(Runner::Nextest).arg("queues").stderr(log).spawn().unwrap();
    until("the user is told", || project.read("log").contains("for a GPU, held by long_wait::"));
    signal_run("INT", &holder);
    finish(holder);
    assert!(queued.wait().unwrap().success());
}
