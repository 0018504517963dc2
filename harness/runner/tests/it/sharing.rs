//! Binaries and runs that share a device.

use std::time::{Duration, SystemTime};

use gpugate_testkit::{EventKind, Project, Runner, Scenario};

use crate::watch::{finish, start, take_journal, until_nothing_is_left};

const OVERRIDE: &str = "[profile.alone]\n[[profile.alone.overrides]]\n\
    filter = 'test(/^\\[exclusive\\] /)'\nthreads-required = 'num-test-threads'\n";

/// When each body ran, and whether it was exclusive.
fn stays(project: &Project) -> Vec<(bool, SystemTime, SystemTime)> {
    let time =
        |micros: &str| SystemTime::UNIX_EPOCH + Duration::from_micros(micros.parse().unwrap());
    let stay = |line: &String| {
        let words: Vec<&str> = line.split(' ').collect();
        (words[0] == "alone", time(words[1]), time(words[2]))
    };
    take_journal(project, "stays").iter().map(stay).collect()
}

fn three_runs_at_once(project: &Project) {
    let binary = project.binary("waiting");
    let runs = [
        start(project.runner(Runner::Nextest).args(["shares", "-j8"])),
        start(project.runner(Runner::Nextest).args(["shares", "-j8", "--profile=alone"])),
        start(project.command(binary).args(["shares", "--test-threads=8"])),
    ];
    for run in runs {
        finish(run).exited(0).says("27 passed");
    }
}

#[test]
fn an_exclusive_test_meets_no_other_body_and_no_context_comes_or_goes() {
    let project =
        Project::new("exclusive").fixture("waiting").file(".config/nextest.toml", OVERRIDE);
    let project = project.on(&Scenario::h100().context_delay(Duration::from_millis(20)));
    three_runs_at_once(&project);
    let (stays, mut events) = (stays(&project), project.fake().events());
    events.retain(|event| event.kind != EventKind::Init);
    assert_eq!(stays.len(), 3 * 27);
    for &(_, began, ended) in stays.iter().filter(|stay| stay.0) {
        assert_eq!(stays.iter().filter(|other| other.1 < ended && began < other.2).count(), 1);
        assert!(events.iter().all(|event| !(began..ended).contains(&event.time)));
    }
    until_nothing_is_left(&project);
}

#[test]
fn a_device_in_exclusive_process_mode_gets_one_worker_at_a_time() {
    let project =
        Project::new("one_process").fixture("waiting").file(".config/nextest.toml", OVERRIDE);
    let project = project.on(&Scenario::h100().exclusive_process());
    three_runs_at_once(&project);
    let mut stays = stays(&project);
    stays.sort_by_key(|stay| stay.1);
    assert!(stays.windows(2).all(|pair| pair[0].2 <= pair[1].1));
}

#[test]
fn the_pool_grows_for_tests_that_wait_on_the_host() {
    let project = Project::new("growth").fixture("waiting");
    let project = project.on(&Scenario::h100().context_delay(Duration::from_millis(30)));
    for runner in Runner::BOTH {
        project.run(runner, &["meets", "--test-threads=4"]).exited(0).says("4 passed");
        assert_eq!(take_journal(&project, "meeting").len(), 4);
    }
}
