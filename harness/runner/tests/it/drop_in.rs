//! One dev-dependency puts a crate's tests on gpugate's runner, as they are.

use gpugate_testkit::{Project, Ran, Runner, Scenario, Status};

use crate::expect::Expect::{self, Ignored, Skipped};
use crate::expect::{FAILS, XFAILS, check};
use crate::watch::{process_count, take_journal};

const OTHER_CRATES: &str = r#"
ctor = "0.6"
serial_test = { version = "3", default-features = false }
test-log = { version = "0.2", default-features = false }
tokio = { version = "1", features = ["macros", "rt", "time"] }
"#;

const AS_UNDER_LIBTEST: [(&str, Expect, &str); 5] = [
    ("cases::case_2_wrong", FAILS, "left: 2"),
    ("does_not_panic", FAILS, "did not panic"),
    ("is_ignored", Ignored, "takes an hour"),
    ("returns_a_code", FAILS, "the test returned"),
    ("returns_an_error", FAILS, "the test returned"),
];

fn project(name: &str) -> Project {
    Project::new(name)
        .drop_in()
        .manifest(OTHER_CRATES)
        .plain_fixture("drop_in")
        .on(&Scenario::h100())
}

#[test]
fn it_lists_exactly_what_libtest_lists() {
    let library = r#"
        /// ```
        /// assert_eq!(1 + 1, 2);
        /// ```
        pub fn documented() {}
        #[cfg(test)] mod unit { generator::tests!(first second); }"#;
    let generator =
        "#[macro_export] macro_rules! tests { ($($name:ident)*) => {$(#[test] fn $name() {})*} }";
    let fill = |project: Project| {
        project
            .manifest(&format!("{OTHER_CRATES}generator = {{ path = 'generator' }}\n"))
            .plain_fixture("drop_in")
            .file("src/lib.rs", library)
            .file("generator/Cargo.toml", "[package]\nname = 'generator'\nedition = '2024'\n")
            .file("generator/src/lib.rs", generator)
    };
    let [ours, theirs] =
        [Project::new("lists_ours").drop_in(), Project::new("lists_theirs")].map(fill);
    for arguments in [&["--list", "--format=terse"][..], &["--list", "--format=terse", "--ignored"]]
    {
        let [ours, theirs] =
            [&ours, &theirs].map(|project| project.run(Runner::CargoTest, arguments));
        // rustdoc adds a line with its own timing.
        let listed =
            |ran: &Ran| ran.exited(0).stdout.split("all doctests ran").next().map(str::to_owned);
        assert_eq!(listed(&ours), listed(&theirs));
        ours.says("is_ignored: test");
    }
    let ran = ours.run(Runner::CargoTest, &["unit", "documented"]);
    ran.exited(0).says("unit::second ... ok").says("documented (line 2) ... ok");
    assert_eq!(ran.results()["unit::first"].binary, "lists_ours".into());
}

#[test]
fn unmarked_tests_keep_the_isolation_that_their_runner_gave_them() {
    let project = project("unmarked");
    for (runner, processes) in [(Runner::Nextest, 7), (Runner::CargoTest, 1)] {
        let ran = project.run(runner, &["--test-threads=4"]);
        check(&ran, runner, 18, &AS_UNDER_LIBTEST);
        ran.says("no such kernel");
        assert_eq!(process_count(&take_journal(&project, "pids"), ""), processes);
    }
    let logging = |option| project.run(Runner::CargoTest, &["with_logging", option]).to_string();
    assert_eq!(logging("--exact").matches("said by").count(), 0);
    assert_eq!(logging("--nocapture").matches("said by").count(), 1);
    assert!(project.fake().events().is_empty(), "nothing needed the driver");
}

#[test]
fn entries_put_plain_tests_on_warm_workers_with_every_marker() {
    let list = "[[require]]\ntests = '*'\ngpus = 1\n\
        [[require]]\ntests = 'on_tokio'\nrequires = 'gpu.sm >= 10.0'\n\
        [[xfail]]\ntests = 'returns_an_error'\nbug = 'FIXTURE-1'\nmatches = 'no such kernel'\n\
        [[mark]]\ntests = 'has_its_constructor'\nthreads = 3\n\
        [[mark]]\ntests = 'in_turn::*'\nserial = 'the file'\nisolated = true\n";
    let project =
        project("marked").file("skiplists/gpu.toml", list).env("FIXTURE_HOLDS_A_FILE", "1");
    let mut table = Vec::from(AS_UNDER_LIBTEST);
    table[4] = ("returns_an_error", XFAILS, "no such kernel");
    table.push(("on_tokio", Skipped, "needs gpu.sm >= 10.0"));
    for runner in Runner::BOTH {
        let ran = project.run(runner, &["--test-threads=8"]);
        check(&ran, runner, 18, &table);
        assert_eq!(ran.results()["has_its_constructor"].measured.copies, Some(3));
        assert_eq!(process_count(&take_journal(&project, "pids"), "in_turn"), 6);
        // A constructor may set a device up, so it runs in no client, keeper or child of the probe.
        let constructed = take_journal(&project, "constructors");
        let is_needless =
            |line: &&String| ["--exact", "-keeper", "-probe"].iter().any(|it| line.contains(it));
        assert_eq!(constructed.iter().find(is_needless), None);
    }
}

#[test]
fn gpu_tests_stand_beside_plain_ones() {
    let source = r#"
        #[gpugate::gpu_test] fn has_a_device(gpu: gpugate::Gpu) { assert!(gpu.memory() > 0) }
        #[gpugate::gpu_test] #[test_log::test] fn logs() { panic!("it ran") }
        #[gpugate::gpu_test] #[test_log::test(tokio::test)]
        async fn naps() { tokio::time::sleep(std::time::Duration::from_millis(1)).await }
        #[gpugate::test] fn asks() { assert!(gpugate::holds!("os == linux")) }
        #[test] fn plain() {}
        mod windows { gpugate::mark_module!(requires = "os == windows"); #[test] fn plain() {} }"#;
    let project = project("beside").file("tests/drop_in.rs", source);
    let elsewhere = ("windows::plain", Skipped, "os == windows");
    for runner in Runner::BOTH {
        check(&project.run(runner, &[]), runner, 6, &[elsewhere, ("logs", FAILS, "it ran")]);
    }
    let project = project.on(&Scenario::no_gpu());
    let skipped = ["has_a_device", "logs", "naps"].map(|name| (name, Skipped, "needs a GPU"));
    check(
        &project.run(Runner::Nextest, &[]),
        Runner::Nextest,
        6,
        &[&skipped[..], &[elsewhere]].concat(),
    );
}

#[test]
fn an_unmarked_test_that_ends_its_process_fails_alone() {
    let source = r#"
        fn nap(millis: u64) { std::thread::sleep(std::time::Duration::from_millis(millis)) }
        fn wait_for(file: &str) { while std::fs::metadata(file).is_err() { nap(5) } }
        #[test] fn exits() { wait_for("running"); std::process::exit(0) }
        #[test] fn is_innocent() {
            let is_first_time = std::fs::File::create_new("running").is_ok();
            if is_first_time && std::env::var_os("NEXTEST").is_none() { nap(300_000) }
        }"#;
    let project = project("unmarked_exit").file("tests/drop_in.rs", source);
    for runner in Runner::BOTH {
        let statuses = project.run(runner, &["--test-threads=2"]).statuses();
        assert_eq!(Vec::from_iter(statuses.into_values()), [Status::Fail, Status::Pass]);
        std::fs::remove_file(project.path("running")).unwrap();
    }
}

/// What rustc's main branch writes for a test binary.
const LATER_SHAPE: &str = r#"
    macro_rules! describe { ($name:literal, $body:expr) => { test::TestDescAndFn {
        desc: test::TestDesc {
            name: test::StaticTestName($name), ignore: false, ignore_message: None,
            source_file: "tests/later.rs", start_line: 1, start_col: 1, end_line: 1, end_col: 1,
            compile_fail: false, no_run: false, should_panic: test::ShouldPanic::No,
            test_type: test::TestType::IntegrationTest,
        },
        testfn: test::StaticTestFn(|| test::assert_test_result($body)),
    }}}
    static FAILS: test::TestDescAndFn = describe!("fails", Err::<(), u8>(1));
    static PASSES: test::TestDescAndFn = describe!("passes", ());
    fn main() -> test::ExitCode { test::test_main_env_args(&[&FAILS, &PASSES]) }"#;

#[test]
fn it_offers_the_later_shape_of_rustcs_interface_too() {
    let project = Project::new("later_shape").drop_in().test("later", LATER_SHAPE);
    for runner in Runner::BOTH {
        check(&project.run(runner, &[]), runner, 2, &[("fails", FAILS, "the test returned")]);
    }
}
