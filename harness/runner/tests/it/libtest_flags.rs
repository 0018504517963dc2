//! libtest's everyday flags.

use gpugate_testkit::{Project, Scenario};

#[test]
fn they_work_as_under_libtest() {
    let project = Project::new("flags").fixture("verdicts").on(&Scenario::h100());
    let binary = project.binary("verdicts");
    let run = |arguments: &[&str]| project.output(project.command(&binary).args(arguments));

    run(&["--exact", "passes", "needs_no_gpu"])
        .exited(0)
        .says("2 passed; 0 failed; 0 ignored; 0 measured; 20 filtered");
    run(&["needs_", "under_a", "--skip", "no_gpu"]).exited(0).says("1 passed; 0 failed; 1 ignored");
    let probes = project.fake().events().len();
    run(&["--exact", "no_such_test"]).exited(0).says("0 passed").says("22 filtered out");
    assert_eq!(project.fake().events().len(), probes, "it touched the driver for no test");
    run(&["--exact", "passes"]).never_says("said by passes");
    for flag in ["--nocapture", "--no-capture", "--show-output"] {
        run(&["--exact", "passes", flag]).exited(0).says("said by passes");
    }
    run(&["--exact", "fails_as_expected", "-q"])
        .exited(0)
        .says("XFAIL fails_as_expected: tests/verdicts.rs");

    // A plain pass under nextest takes a short cut, unless a format is named.
    let as_client = |format: &[&str]| {
        let mut command = project.command(&binary);
        command.args(["--exact", "passes", "--nocapture"]).args(format).env("NEXTEST", "1");
        let ran = project.output(&mut command);
        ran.exited(0).stdout.split("finished in").next().map(str::to_owned)
    };
    assert_eq!(as_client(&[]), as_client(&["--format=pretty"]));
    assert_ne!(as_client(&[]), as_client(&["--format=json"]));

    // What rust-analyzer passes for Run and Debug lifts an `#[ignore]`, but never a skip.
    let from_editor = |name| run(&[name, "--exact", "--nocapture", "--include-ignored"]);
    from_editor("is_ignored").exited(0).says("1 passed");
    from_editor("needs_a_newer_gpu").exited(0).says("ignored (needs gpu.sm >= 12.0");
    run(&["--ignored"]).exited(101).says("1 passed; 2 failed").says("forced to run");

    let listed = run(&["--list", "--format", "terse", "--ignored"]);
    assert_eq!(listed.stdout, "is_ignored: test\nis_skipped: test\nneeds_a_newer_gpu: test\n");
    assert!(listed.record_files.is_empty());

    run(&["--test-threads=0"]).exited(101).says("zero");
    run(&["--shuffle"]).exited(101).says("--shuffle");
    let with_threads = |count| {
        project.output(project.command(&binary).arg("needs_no").env("RUST_TEST_THREADS", count))
    };
    with_threads("1").exited(0).says("1 passed");
    with_threads("many").exited(101).says("RUST_TEST_THREADS");
}
