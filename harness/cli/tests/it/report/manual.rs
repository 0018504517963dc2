//! The summary that `docs/troubleshooting.md` shows, from a real run.

use gpugate_testkit::{Page, Project, Scenario};

use crate::cli::gpugate;

const SUITE: &str = r#"use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use gpugate::gpu_test;
mod support;
gpugate::main!();

static CACHE_IS_STALE: AtomicBool = AtomicBool::new(false);

#[gpu_test]
fn fills_cache() { support::run_a_kernel(); CACHE_IS_STALE.store(true, SeqCst) }

#[gpu_test]
fn reads_cache() { assert!(!CACHE_IS_STALE.load(SeqCst), "the cache is stale") }

#[gpu_test(thread_unsafe)]
fn returns_early() {}

#[gpu_test]
fn sums() { assert_eq!([2, 4, 7], [2, 4, 6], "the sums differ") }

#[gpu_test(xfail(bug = "FIXTURE-1", matches = "never written"))]
fn writes() { panic!("field 17 was never written") }

#[gpu_test(requires = "gpu.sm >= 9.0")]
fn needs_hopper() {}
"#;

#[test]
fn the_page_shows_what_a_run_says_and_update_isolates_the_culprit() {
    let t4 = Scenario::t4().software("libcupti.so.13", [13, 0, 0]);
    let project = Project::new("sample").support().test("gpu", SUITE).on(&t4);
    let run = || gpugate(&project, "run --activity --threads-per-test 2 -- --test-threads=1");
    run()
        .exited(100)
        .says(&Page::read("docs/troubleshooting.md").blocks("text")[0])
        .says("4 tests ran as 2 copies at once, 1 test ran as one copy")
        .says("1 test: no kernel was launched, and nothing was copied\n      sample::gpu returns_early");
    let updated = gpugate(&project, "skiplist update --accept");
    updated.exited(1).says("+tests = [\"fills_cache\"]").says("+isolated = true");
    run().says("Red: 1 failed, 1 failed as expected, 3 passed");
}
