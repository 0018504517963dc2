//! A process that crashes as it exits fails the run, whichever tests it ran.

use gpugate_rules::Record;
use gpugate_testkit::{Project, Runner, Scenario};

use crate::expect::{FAILS, check};

const SOURCE: &str = r#"
    extern "C" fn abort() { std::process::abort() }
    #[test] fn a_registers_a_handler() { unsafe { libc::atexit(abort) }; }
    #[test] fn b_is_innocent() {}
    #[test] fn c_may_cost_the_worker() {
        if std::env::var_os("SOILS").is_some() { std::env::set_current_dir("/").unwrap() }
    }
    #[test] fn d_is_last() {}"#;

#[test]
fn a_shared_process_that_crashes_at_exit_fails_the_run() {
    let project = Project::new("exit_handlers").drop_in().file("tests/gpu.rs", SOURCE);
    let project = project.on(&Scenario::h100());
    let fails = |runner, variable| {
        let ran = project.output(project.runner(runner).arg("--test-threads=1").env(variable, "1"));
        assert_ne!(ran.says("SIGABRT").says("ended badly").code, Some(0), "{ran}");
        assert!(ran.results().values().all(|result| !result.judgement.verdict.is_red()));
        assert_eq!(ran.records().iter().filter(|it| matches!(it, Record::Problem(_))).count(), 1);
    };
    fails(Runner::CargoTest, "UNMARKED");
    project.write("skiplists/gpu.toml", "[[require]]\ntests = '*'\ngpus = 1\n");
    for runner in Runner::BOTH {
        fails(runner, "CLEAN");
        fails(runner, "SOILS");
    }
    project.run(Runner::Nextest, &["--retries=1"]).exited(100).says("TRY 2 FAIL");
}

#[test]
fn a_worker_that_ran_one_test_fails_that_test() {
    let source = SOURCE.replace("(abort) };", "(abort); std::env::set_var(\"A\", \"1\") };");
    let project = Project::new("exit_of_one").drop_in().file("tests/gpu.rs", &source);
    let project = project.file("skiplists/gpu.toml", "[[require]]\ntests = '*'\ngpus = 1\n");
    let project = project.on(&Scenario::h100());
    for runner in Runner::BOTH {
        let table = [("a_registers_a_handler", FAILS, "SIGABRT after its body had ended")];
        check(&project.run(runner, &["--test-threads=1"]), runner, 4, &table);
    }
}
