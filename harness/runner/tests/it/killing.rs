//! However a run is cut short, nothing hangs and nothing is left.

use gpugate_rules::{Outcome, Verdict};
use gpugate_testkit::{Project, Ran, Runner, Scenario};

use crate::watch::{finish, hanging, processes, signal, until, until_nothing_is_left};

fn client(project: &Project) -> String {
    let is_client = |pid: &u32| {
        std::fs::read_to_string(format!("/proc/{pid}/cmdline"))
            .is_ok_and(|line| line.contains("--exact"))
    };
    processes(project).into_iter().find(is_client).unwrap().to_string()
}

#[test]
fn killing_any_process_of_a_run_leaves_nothing() {
    let project = Project::new("killing").fixture("waiting").on(&Scenario::h100());
    for victim in ["ctrl-c", "nextest", "client", "worker", "keeper"] {
        let (run, worker, keeper) = hanging(&project, &mut project.runner(Runner::Nextest));
        match victim {
            "ctrl-c" => signal("INT", &format!("-{}", run.id())),
            "nextest" => signal("KILL", &run.id().to_string()),
            "client" => signal("KILL", &client(&project)),
            "worker" => signal("KILL", &worker),
            _ => signal("KILL", &keeper),
        }
        let ran = finish(run);
        assert_ne!(ran.code, Some(0), "{victim}: {ran}");
        if victim == "keeper" {
            // Its plans stay until a later run sweeps them away.
            ran.says("the run's keeper was killed");
            until("every process has gone", || processes(&project).is_empty());
        } else {
            until_nothing_is_left(&project);
        }
    }
    let project = Project::new("killing_libtest").fixture("waiting").on(&Scenario::h100());
    for name in ["INT", "KILL"] {
        let (run, _, test_binary) = hanging(&project, &mut project.runner(Runner::CargoTest));
        signal(name, &test_binary);
        assert_ne!(finish(run).code, Some(0));
        until_nothing_is_left(&project);
    }
}

#[test]
fn a_test_that_nextest_times_out_is_recorded_and_waiting_satisfies_no_xfail() {
    let config = "[profile.brief]\nslow-timeout = { period = '7s', terminate-after = 1 }\n";
    let project = Project::new("queueing").fixture("waiting").file(".config/nextest.toml", config);
    let project = project.on(&Scenario::h100());
    let (holder, ..) = hanging(&project, &mut project.runner(Runner::Nextest));
    let ran = project.run(Runner::Nextest, &["--profile=brief", "queues"]);
    ran.exited(100).says("TIMEOUT").says("for a GPU, held by queueing::waiting");
    signal("INT", &format!("-{}", holder.id()));
    finish(holder);
    until_nothing_is_left(&project);

    let results = Ran { record_files: project.record_files(), ..ran }.results();
    assert_eq!(results["queues"].judgement.verdict, Verdict::NeverStarted);
    let hangs = &results["hangs"].judgement;
    assert_eq!((hangs.verdict, &hangs.outcome), (Verdict::Fail, &Outcome::Interrupted));
}
