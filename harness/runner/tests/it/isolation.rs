//! A fault stays with its test, and nothing that a test leaves reaches the next.

use gpugate_rules::Verdict;
use gpugate_testkit::{EventKind, Project, Runner, Scenario};

use crate::expect::Expect::Ignored;
use crate::expect::{FAILS, check};
use crate::watch::{take_journal, until_nothing_is_left};

/// One test at a time, so that each follows its neighbour in the same worker if it can.
const IN_ORDER: &str = "--test-threads=1";

#[test]
fn each_fault_fails_exactly_one_test() {
    let project = Project::new("faults").fixture("faults").on(&Scenario::h100());
    for runner in Runner::BOTH {
        let table = [
            ("a1_illegal_address", FAILS, "CUDA_ERROR_ILLEGAL_ADDRESS"),
            ("b1_device_assert", FAILS, "CUDA_ERROR_ASSERT"),
            (
                "c1_returns_without_synchronising",
                FAILS,
                "faulted the device: CUDA_ERROR_ILLEGAL_ADDRESS",
            ),
            ("d1_segfault", FAILS, "SIGSEGV"),
            ("e1_abort", FAILS, "SIGABRT"),
            ("f1_stack_overflow", FAILS, "overflowed its stack"),
            ("g1_hang", FAILS, "timed out after 200ms in its body. Its last output:"),
            ("h1_poisons_the_mutex", FAILS, "it also fails alone"),
            ("j1_depends_on_order", FAILS, "it passes alone"),
            ("l1_forgets_to_fault", FAILS, "left no fault"),
            ("m1_is_killed", FAILS, "SIGKILL"),
            ("n1_overruns_a_buffer", Ignored, ""),
        ];
        let shows =
            if runner == Runner::Nextest { "--success-output=immediate" } else { "--show-output" };
        let ran = project.run(runner, &[IN_ORDER, shows]);
        check(&ran, runner, 28, &table);
        assert_eq!(ran.to_string().matches("said by").count(), 14);
        let results = ran.results();
        assert!(results.values().all(|result| !result.output.contains("said by")));
        assert!(
            results["j1_depends_on_order"].judgement.message().contains("fails again after `j0`")
        );
        until_nothing_is_left(&project);
    }
}

#[test]
fn a_worker_that_a_test_has_soiled_serves_no_other() {
    let project = Project::new("leftovers").fixture("leftovers").on(&Scenario::h100());
    for runner in Runner::BOTH {
        let ran = project.run(runner, &[IN_ORDER]);
        check(&ran, runner, 30, &[("k2_child", Ignored, "")]);
        assert_eq!(ran.record_files.len(), 1, "the child of k1 wrote records");
        assert_eq!(take_journal(&project, "shared"), ["1"], "a clean worker was not used again");
        until_nothing_is_left(&project);

        let output = project.runner(runner).args(["l1_prints", "--no-capture"]).output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        assert_eq!(stdout.lines().filter(|line| line.contains("line 000")).count(), 40_000);
        assert!(stdout.contains("from C, unflushed") && stdout.contains("from Rust, unflushed"));
        assert!(output.stderr.windows(12).any(|bytes| bytes == b"raw \xff\xfe bytes"));
    }
}

#[test]
fn leak_check_finds_leaks_and_nothing_else() {
    let project = Project::new("leaks").fixture("leaks").on(&Scenario::h100());
    for runner in Runner::BOTH {
        let table = [
            ("leaks_from_the_pool", FAILS, "leaked 256 bytes from the memory pool"),
            ("leaks_plain_memory", FAILS, "leaked 4MiB of device memory"),
        ];
        check(&project.run(runner, &["--test-threads=8"]), runner, 12, &table);
    }
}

/// `FIXTURE_FULL_STRESS=1` runs it with 10,000 tests.
#[test]
fn faults_at_random_give_no_wrong_verdict() {
    let is_full = std::env::var_os("FIXTURE_FULL_STRESS").is_some();
    let (count, default) = if is_full { (10_000, "'ten-thousand'") } else { (100, "") };
    let features = format!("[features]\nten-thousand = []\ndefault = [{default}]\n");
    let project =
        Project::new("stress").fixture("stress").manifest(&features).on(&Scenario::h100());
    let project = project.env("FIXTURE_FAULT_RATE", if is_full { "10" } else { "4" });
    for (seed, runner) in Runner::BOTH.into_iter().enumerate() {
        let mut command = project.runner(runner);
        let ran =
            project.output(command.arg("--test-threads=16").env("FIXTURE_SEED", seed.to_string()));
        let mut announced = take_journal(&project, "stress");
        announced.dedup();
        assert_eq!(announced.len(), count, "a test did not reach its action");
        let failing = announced.iter().filter_map(|line| line.strip_suffix(" fail"));
        let table: Vec<_> = failing.map(|name| (name, FAILS, "")).collect();
        assert!(table.len() >= count / 20);
        check(&ran, runner, count, &table);
        until_nothing_is_left(&project);
    }
}

#[test]
fn a_run_probes_once_and_keeps_a_worker_for_each_binary_and_environment() {
    let source = "gpugate::main!();\n#[gpugate::gpu_test]\n#[rstest::rstest]\n\
        fn sees(#[values(1, 2, 3, 4, 5)] _n: u8) {\n\
            let name = std::env::var(\"NEXTEST_TEST_NAME\").unwrap();\n\
            assert_eq!(std::thread::current().name(), Some(&*name));\n\
            assert_eq!(std::env::var(\"FROM_SETUP\").is_ok(), name.ends_with('5'));\n}";
    let config = "experimental = ['setup-scripts']\n[scripts.setup.one]\n\
        command = ['sh', '-c', 'echo FROM_SETUP=1 >> $NEXTEST_ENV']\n\
        [[profile.default.scripts]]\nfilter = 'test(/5$/)'\nsetup = 'one'\n";
    let project = Project::new("reuse").test("first", source).test("second", source);
    let project = project.file(".config/nextest.toml", config).on(&Scenario::h100());
    // A stall between two tests must not cost the worker.
    project.set_runner(&["sh", "-c", r#"case "$*" in *_3_3*) sleep 1.2;; esac; exec "$@""#, "sh"]);
    let ran = project.run(Runner::Nextest, &[IN_ORDER]);
    assert!(ran.exited(0).results().values().all(|r| r.judgement.verdict == Verdict::Pass));
    let count = |kind| project.fake().events().iter().filter(|event| event.kind == kind).count();
    let workers = count(EventKind::ContextCreate);
    assert_eq!(workers, 4);

    let before = count(EventKind::Init);
    project.output(project.command(env!("CARGO")).args(["nextest", "list"])).exited(0);
    let for_one_probe = count(EventKind::Init) - before;
    assert!(for_one_probe <= 2, "CUDA's stage and EGL's each start the driver once");
    assert_eq!(before, workers + for_one_probe);
}

#[test]
fn a_body_may_use_every_processor_whatever_the_last_one_did() {
    let source = r#"gpugate::main!();
        fn allowed(process: &str) -> String {
            let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
            status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap().to_owned()
        }
        #[gpugate::gpu_test]
        #[rstest::rstest]
        fn looks(#[values(1, 2, 3)] _n: u8) {
            let all = allowed(&std::os::unix::process::parent_id().to_string());
            assert_eq!(allowed("thread-self"), all);
            assert_eq!(allowed("self"), all);
            assert_eq!(std::thread::spawn(|| allowed("thread-self")).join().unwrap(), all);
            unsafe {
                let mut one = std::mem::zeroed();
                libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
                assert_eq!(libc::sched_setaffinity(libc::getpid(), size_of_val(&one), &one), 0);
            }
        }"#;
    let project = Project::new("processors").test("processors", source).on(&Scenario::h100());
    for runner in Runner::BOTH {
        check(&project.run(runner, &[IN_ORDER]), runner, 3, &[]);
    }
}
