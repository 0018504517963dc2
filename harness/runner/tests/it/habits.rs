//! A worker keeps what a suite's runtime sets up, and nothing that would hurt a later test.

use gpugate_rules::{Leftover, Record, Verdict, WorkerEnd};
use gpugate_testkit::{Library, Project, Ran, Runner, Scenario};

use crate::expect::{Expect, FAILS, XFAILS, check};
use crate::watch::{process_count, take_journal, until_nothing_is_left};

const NEEDS_A_GPU: &str = "[[require]]\ntests = '*'\ngpus = 1\n";
const IN_ORDER: &str = "--test-threads=1";

fn project(name: &str, fixture: &str) -> Project {
    let project = Project::new(name).drop_in().plain_fixture(fixture);
    project.file("skiplists/gpu.toml", NEEDS_A_GPU).on(&Scenario::h100())
}

fn run(project: &Project, runner: Runner, habit: &str) -> Ran {
    project.output(project.runner(runner).arg(IN_ORDER).env("FIXTURE_HABIT", habit))
}

fn replacements(ran: &Ran) -> Vec<Leftover> {
    let leftover = |record| match record {
        Record::Worker(worker) if let WorkerEnd::Replaced(leftover) = worker.end.clone() => {
            Some(leftover)
        }
        _ => None,
    };
    ran.records().into_iter().filter_map(leftover).collect()
}

#[test]
fn each_habit_of_a_runtime_costs_one_replacement() {
    let project = project("habits_kept", "habits");
    let habits = [
        ("thread", Leftover::Thread(None)),
        ("cache", Leftover::Memory),
        ("threshold", Leftover::Setting("a memory pool setting".into())),
        ("runtime", Leftover::Setting("a memory pool setting".into())),
    ];
    for runner in Runner::BOTH {
        for (habit, cause) in &habits {
            let ran = run(&project, runner, habit);
            check(&ran, runner, 24, &[]);
            assert_eq!(process_count(&take_journal(&project, "pids"), ""), 2, "{habit}");
            assert_eq!(replacements(&ran), std::slice::from_ref(cause));
        }
        until_nothing_is_left(&project);
    }
}

#[test]
fn a_cache_is_kept_where_only_the_whole_devices_memory_can_be_read() {
    let project =
        project("habits_without_nvml", "habits").on(&Scenario::h100().without(Library::Nvml));
    check(&run(&project, Runner::Nextest, "cache"), Runner::Nextest, 24, &[]);
    assert_eq!(process_count(&take_journal(&project, "pids"), ""), 2);
}

#[test]
fn a_variable_stays_only_if_it_is_declared() {
    let project = project("habits_variable", "habits");
    for runner in Runner::BOTH {
        let ran = run(&project, runner, "variable");
        check(&ran, runner, 24, &[]);
        assert_eq!(replacements(&ran), vec![Leftover::Variable("FIXTURE_LOG".into()); 20]);
    }
    take_journal(&project, "pids");
    let project = project.env("FIXTURE_KEEPS_LOG", "1");
    project.write(".config/gpugate.toml", "[workers]\nkeep_env = ['FIXTURE_LOG']\n");
    for runner in Runner::BOTH {
        check(&run(&project, runner, "variable"), runner, 24, &[]);
        assert_eq!(process_count(&take_journal(&project, "pids"), ""), 1);
    }
    project.write(".config/gpugate.toml", "[workers]\nkeep_env = ['FIXTURE_*']\n");
    run(&project, Runner::CargoTest, "variable").exited(101).says("not a variable's name");
}

#[test]
fn a_leak_or_a_stray_thread_for_each_test_hurts_no_later_test() {
    let project = project("habits_growing", "habits");
    for runner in Runner::BOTH {
        for habit in ["leak", "strays"] {
            check(&run(&project, runner, habit), runner, 24, &[]);
            // Two workers each get a second test before it is known to keep growing.
            assert_eq!(process_count(&take_journal(&project, "pids"), ""), 19, "{habit}");
        }
    }
}

#[test]
fn expected_panics_share_workers_of_their_own() {
    let project = project("habits_panics", "habits");
    let xfail = "[[xfail]]\ntests = ['a*', 'b*']\nbug = 'FIXTURE-1'\n";
    let names = Vec::from_iter((0..20).map(|n| format!("{}{}", ["a", "b"][n / 10], n % 10)));
    let table = Vec::from_iter(names.iter().map(|name| (name.as_str(), XFAILS, "as expected")));
    for runner in Runner::BOTH {
        project.write("skiplists/bugs.toml", &format!("{xfail}matches = 'as expected'\n"));
        check(&run(&project, runner, "panic"), runner, 24, &table);
        let pids = take_journal(&project, "pids");
        assert_eq!((process_count(&pids, ""), process_count(&pids, "z")), (2, 1));

        // Every second test finds the lock poisoned, and is settled in a fresh process.
        let ran = run(&project, runner, "poison");
        check(&ran, runner, 24, &table);
        assert!(ran.results()["a1"].judgement.message().contains("its result in a fresh process"));
        take_journal(&project, "pids");

        project.write("skiplists/bugs.toml", xfail);
        check(&run(&project, runner, "panic"), runner, 24, &table);
        assert_eq!(process_count(&take_journal(&project, "pids"), ""), 21);
    }
}

#[test]
fn tests_that_should_panic_share_a_worker_unless_any_panic_would_do() {
    let source = r#"
        #[path = "support/mod.rs"] mod support;
        fn panics() { support::note_process(); panic!("too large") }
        #[test] #[should_panic = "too large"] fn exact_1() { panics() }
        #[test] #[should_panic = "too large"] fn exact_2() { panics() }
        #[test] #[should_panic = "too small"] fn exact_3_wrong() { panics() }
        #[test] #[should_panic] fn vague_1() { panics() }
        #[test] #[should_panic] fn vague_2() { panics() }"#;
    let project = project("should_panic", "habits").file("tests/habits.rs", source);
    for runner in Runner::BOTH {
        check(&run(&project, runner, ""), runner, 5, &[("exact_3_wrong", FAILS, "too small")]);
        let mut pids = take_journal(&project, "pids");
        assert_eq!(process_count(&pids, "exact_3"), 2, "its failure is settled alone");
        pids.retain(|line| !line.starts_with("exact_3"));
        assert_eq!((process_count(&pids, "exact"), process_count(&pids, "vague")), (1, 2));
    }
}

#[test]
fn a_queued_fault_is_traced_to_its_test_and_a_hook_keeps_it_there() {
    let project = project("queued", "queued");
    project.write("skiplists/leaks.toml", "[[mark]]\ntests = 'e_*'\nleak_check = true\n");
    for runner in Runner::BOTH {
        let table = [
            ("d_reads_back", FAILS, "fails again after `b_queues_a_fault`"),
            ("e_fills_the_cache", FAILS, "leaked 4MiB"),
        ];
        check(&project.run(runner, &[IN_ORDER]), runner, 5, &table);

        let ran = project.output(project.runner(runner).arg(IN_ORDER).env("FIXTURE_DRAIN", "1"));
        let table = [
            ("b_queues_a_fault", FAILS, "faulted the device: CUDA_ERROR_ILLEGAL_ADDRESS"),
            ("e_fills_the_cache", Expect::Gets(Verdict::Pass), ""),
        ];
        check(&ran, runner, 5, &table);
    }
}
