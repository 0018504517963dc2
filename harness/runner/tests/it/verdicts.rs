//! Every verdict, and every way of writing a test, under both runners.

use std::collections::HashSet;

use gpugate_rules::Verdict;
use gpugate_testkit::{Project, Runner, Scenario, Status};

use crate::expect::Expect::{Gets, Ignored, Skipped};
use crate::expect::{Expect, FAILS, XFAILS, check};

#[rustfmt::skip]
const VERDICTS: &[(&str, Expect, &str)] = &[
    ("fails", FAILS, "wrong sum"),
    ("needs_a_newer_gpu", Skipped, "needs gpu.sm >= 12.0, where gpu.sm is 9.0 on GPU 0 (NVIDIA H100 80GB HBM3)  tests/verdicts.rs:21"),
    ("is_skipped", Skipped, "hangs here (when os == linux, where os is linux) [FIXTURE-1]"),
    ("skips_itself", Gets(Verdict::Skip), "no sample in 3 tries"),
    ("is_ignored", Ignored, "slow"),
    ("fails_as_expected", XFAILS, "FIXTURE-2"),
    ("passes_unexpectedly", Gets(Verdict::UnexpectedPass), "remove --bug 'FIXTURE-2'"),
    ("fails_with_another_message", FAILS, "its message lacks \"never written\""),
    ("crashes_instead_of_failing", FAILS, "its outcome is `crash`, not `fail`"),
    ("crashes_as_expected", XFAILS, "SIGSEGV"),
    ("times_out_as_expected", XFAILS, "timed out after 100ms"),
    ("crashes", FAILS, "was killed by SIGSEGV"),
    ("times_out", FAILS, "timed out after 100ms"),
    ("exits_with_zero", FAILS, "exited with status 0 in its body"),
    ("fails_while_exiting", FAILS, "exited with status 23 after its body had ended"),
    ("passes_at_the_third_attempt", Gets(Verdict::Flaky), "attempt 2 failed"),
    ("fails_every_attempt", FAILS, "attempt 1 failed"),
    ("fails_in_a_way_that_is_not_flaky", FAILS, "wrong sum"),
];

#[test]
fn both_runners_give_every_verdict_in_warm_and_in_fresh_workers() {
    let project = Project::new("verdicts").fixture("verdicts").on(&Scenario::h100());
    for isolation in ["warm", "process"] {
        for runner in Runner::BOTH {
            let ran = project.output(project.runner(runner).env("GPUGATE_ISOLATION", isolation));
            check(&ran, runner, 22, VERDICTS);
            ran.says("said by fails").never_says("said by passes");
            let results = ran.results();
            assert!(results["fails"].output.starts_with("said by fails\n"));
            assert!(
                !results["fails_in_a_way_that_is_not_flaky"]
                    .judgement
                    .message()
                    .contains("retried")
            );
        }
    }
    let attempts = project.read("flaky.journal");
    assert_eq!(attempts.lines().collect::<HashSet<_>>().len(), 12, "each had its own process");
}

#[test]
fn every_style_of_test_runs() {
    let list = "[[xfail]]\ntests = 'cases::case_*_listed'\nbinary = 'styles::sty*'\nbug = 'FIXTURE-1'\n\
                [[skip]]\ntests = ['*']\nbinary = 'styles::other'\nreason = 'another binary'\n\
                [[xfail]]\ntests = 'values'\nbug = 'FIXTURE-2'\nmatches = 'left: 6'\nstrict = false\n";
    let project = Project::new("styles").fixture("styles").file("skiplists/known.toml", list);
    let project = project.on(&Scenario::h100());
    for runner in Runner::BOTH {
        let table = [
            ("returns_an_error", FAILS, "Error: \"no such kernel\""),
            ("is_async_and_fails", FAILS, "right: 2"),
            ("panics_with_other_words", FAILS, "should have said \"too large\""),
            ("does_not_panic", FAILS, "did not panic"),
            ("cases::case_2_huge", Skipped, "needs gpu.memory >= 900GiB"),
            ("cases::case_3_slow", Ignored, ""),
            ("cases::case_5_listed", XFAILS, "skiplists/known.toml:1"),
            ("values::rows_2_2::columns_1_3", XFAILS, "FIXTURE-2"),
            ("marked_from_above", Skipped, "marked from above"),
            ("windows::below::inherits", Skipped, "needs os == windows"),
        ];
        let ran = project.run(runner, &[]);
        check(&ran, runner, 20, &table);
        assert_eq!(ran.statuses()["match"], Status::Pass);
        ran.never_says("warning");
    }
}

#[test]
fn other_macros_may_write_and_rewrite_tests() {
    let tokio = "tokio = { version = '1', features = ['macros', 'rt', 'time'] }\n";
    let project = Project::new("other_macros").manifest(tokio).fixture("macros");
    let table = [
        ("on_tokio", FAILS, "it woke on NVIDIA H100"),
        ("cases::case_2", FAILS, "right: 4"),
        ("cases::case_3", Ignored, ""),
        ("written_and_skipped", Skipped, "needs wsl"),
    ];
    check(&project.on(&Scenario::h100()).run(Runner::Nextest, &[]), Runner::Nextest, 6, &table);
}

#[test]
fn an_absent_gpu_skips_and_a_broken_one_fails() {
    let project = Project::new("stacks").fixture("verdicts");
    let count = |ran: &gpugate_testkit::Ran, status| {
        ran.statuses().values().filter(|s| **s == status).count()
    };
    for runner in Runner::BOTH {
        let ran = project.run(runner, &[]);
        assert_eq!((count(ran.exited(0), Status::Skip), count(&ran, Status::Pass)), (21, 1));
    }

    let project = project.on(&Scenario::h100());
    let hidden = project.output(project.runner(Runner::CargoTest).env("CUDA_VISIBLE_DEVICES", ""));
    assert_eq!(hidden.exited(0).stdout.matches("hidden by CUDA_VISIBLE_DEVICES").count(), 20);

    let project = project.on(&Scenario::h100().failing("cuInit", 803));
    for runner in Runner::BOTH {
        let ran = project.run(runner, &[]);
        assert_eq!((count(&ran, Status::Fail), count(&ran, Status::Pass)), (19, 1), "{ran}");
        let results = ran.results();
        for test in ["passes", "needs_a_newer_gpu", "fails_as_expected"] {
            let message = results[test].judgement.message();
            assert!(message.contains("803") && message.contains("Likely fix"), "{message}");
        }
    }
}
