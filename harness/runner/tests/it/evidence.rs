//! `skip_message`, and the count of what each test gives a device to do.

use gpugate_capabilities::Size;
use gpugate_rules::{Activity, Verdict};
use gpugate_testkit::{Project, Runner, Scenario};

use crate::expect::{Expect, FAILS, check};

const SKIPS: (&str, Expect, &str) =
    ("says_that_it_skips", Expect::Gets(Verdict::Skip), "f16 is not supported, skipping");
const STILL_FAILS: (&str, Expect, &str) = ("says_that_it_skips_and_fails", FAILS, "a real failure");

fn with_cupti() -> Scenario {
    Scenario::h100().software("libcupti.so.13", [13, 0, 0])
}

#[test]
fn a_pass_that_says_it_skipped_is_a_skip() {
    let project = Project::new("skip_message").fixture("evidence").on(&with_cupti());
    for runner in Runner::BOTH {
        let ran = project.run(runner, &[]);
        check(&ran, runner, 7, &[SKIPS, STILL_FAILS]);
        assert!(ran.results().values().all(|result| result.measured.activity.is_none()));
    }
    let ran = project.env("GPUGATE_ISOLATION", "none").run(Runner::Nextest, &["something_else"]);
    assert_eq!(ran.results()["says_something_else"].judgement.verdict, Verdict::Skip);
}

#[test]
fn activity_counts_every_thread_and_makes_leak_check_exact() {
    let project = Project::new("activity").fixture("evidence").on(&with_cupti());
    let project = project.env("GPUGATE_ACTIVITY", "1");
    for runner in Runner::BOTH {
        let ran = project.run(runner, &[]);
        let leaks = ("leaks_less_than_a_page", FAILS, "256 bytes from cuMemAlloc_v2");
        check(&ran, runner, 7, &[SKIPS, STILL_FAILS, leaks]);
        let expected = [
            ("launches_twice", 2, (1 << 20) + 4),
            ("launches_on_another_thread", 1, 4),
            ("returns_early", 0, 0),
        ];
        for (test, launches, peak) in expected {
            let measured = Activity::Measured { launches, copies: 0, peak_memory: Size(peak) };
            assert_eq!(ran.results()[test].measured.activity, Some(measured), "{test}");
        }
    }
}

#[test]
fn activity_that_cannot_be_counted_is_never_a_zero() {
    let taken = with_cupti().failing("cuptiSubscribe", 39);
    for (scenario, why) in [(Scenario::h100(), "CUPTI was not found"), (taken, "CUPTI is taken")] {
        let project = Project::new("activity_unwatched").fixture("evidence").on(&scenario);
        let ran = project.env("GPUGATE_ACTIVITY", "1").run(Runner::Nextest, &["returns_early"]);
        let activity = &ran.results()["returns_early"].measured.activity;
        assert!(
            matches!(activity, Some(Activity::Unwatched(text)) if text.contains(why)),
            "{activity:?}"
        );
    }
}
