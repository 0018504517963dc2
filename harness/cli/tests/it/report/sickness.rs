//! Failures that are not the tests': those of a machine, a guard or a shared process.

use gpugate_capabilities::{Machine, Stack};
use gpugate_testkit::{Project, Scenario};
use quick_junit::Report;
use serde_json::{Value as Json, json};

use super::{Log, RecordFolder};
use crate::cli::{command, gpugate, path_without_nextest};

const ADVICE: &str = "skiplist update";

fn red(outcome: &str, text: &str) -> Json {
    json!({ "verdict": "fail", "outcome": { outcome: text } })
}

#[test]
fn a_problem_is_red_in_every_format_although_every_test_passed() {
    for kind in ["shared_process_died", "sick_device", "full_device"] {
        let tests =
            |log: Log| log.on("t4").planned(&["a"]).pass("a").problem(kind, "it went wrong");
        let sealed = tests(Log::started("x", None, None)).seal(&["a"], 0);
        let no_results =
            Log::plain("x", None).on("t4").planned(&["a"]).problem(kind, "it went wrong");
        for log in [sealed, tests(Log::plain("x", None)), no_results] {
            let folder = RecordFolder::new();
            let files = ["--junit=r.xml", "--markdown=r.md", "--html=r.html", "."];
            let ran = folder.write("x.jsonl", log).report(&files);
            ran.exited(1).says("it went wrong\n  Do this about it\nRed: ");
            assert_eq!(Report::deserialize_from_str(&folder.read("r.xml")).unwrap().errors, 1);
            assert!(folder.read("r.md").starts_with("## gpugate: Red"));
            assert!(["r.md", "r.html"].iter().all(|it| folder.read(it).contains("it went wrong")));
            assert_eq!(folder.report(&[".", "--json"]).exited(1).json::<Json>()["verdict"], "red");
        }
    }
}

#[test]
fn a_sick_device_is_said_once_and_its_tests_did_not_run() {
    const CAUSE: &str = "GPU 0 gave CUDA_ERROR_ECC_UNCORRECTABLE";
    let log = Log::started("x", Some("t4"), None).on("t4").problem("sick_device", CAUSE);
    let log = (0..50).fold(log.problem("sick_device", CAUSE), |log, test| {
        log.result(&test.to_string(), red("machine_failure", &format!("{CAUSE} {test}")), "", false)
    });
    let folder = RecordFolder::new();
    let ran = folder.write("x.jsonl", log.seal(&[], 100)).report(&["."]);
    ran.exited(1)
        .never_says(ADVICE)
        .says("50 failed because of the machine on t4. No GPU test ran");
    assert_eq!(ran.stdout.matches(CAUSE).count(), 1, "{ran}");
    let report: Json = folder.report(&[".", "--json"]).json();
    assert_eq!(report["machines"][0]["sickness"], CAUSE);
    assert_eq!(report["tests"][0]["ran_nowhere"], true);
}

#[test]
fn a_broken_stack_is_said_once_and_hides_neither_a_skip_nor_a_real_failure() {
    let stack = Stack::Broken { cause: "cuInit gave 803".into(), fix: "reboot".into() };
    let refusal = red("not_run", &format!("the GPU stack is {stack}"));
    let machine = Machine { stack, ..Machine::builtin("no-gpu").unwrap() };
    let broken = Log::plain("x", Some("sick")).on_machine(json!(machine));
    let broken = broken.result("big", refusal, "", false).fail("parses", "a bad token");
    let broken = broken.fail("plain", "DriverError(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)");
    let folder = RecordFolder::new();
    folder.write("x.jsonl", broken);
    folder.write("y.jsonl", Log::plain("y", Some("t4")).on("t4").skip("big", "needs 2 GPUs"));
    assert_eq!(
        folder.cells(),
        [
            "sick big machine_failure",
            "sick parses fail",
            "sick plain machine_failure",
            "t4 big skip"
        ]
    );
    let ran = folder.report(&["."]);
    ran.exited(1)
        .never_says(ADVICE)
        .says("Ran nowhere\n      pkg::gpu big\n      pkg::gpu plain\n");
    assert_eq!(ran.stdout.matches("Likely fix: reboot").count(), 1, "{ran}");
}

#[test]
fn what_a_lane_refuses_is_said_once_and_gets_no_advice_to_list_it() {
    const LOST: &str = "lane `t4` runs this test, but here it is skipped. Save the lane again";
    const IDLE: &str = "in lane `t4` this test does work on the device";
    const SKIPPED: &str = "lane `t4` runs this test, but here its body skipped";
    let log = (1..=9).fold(Log::plain("x", Some("t4")).on("t4"), |log, line| {
        let (test, place) = (format!("lost{line}"), json!({ "file": "a.rs", "line": line }));
        let skipped =
            json!({ "verdict": "fail", "outcome": { "skipped": "busy" }, "notes": [SKIPPED] });
        log.plan(&test, json!({ "refuse": { "text": LOST, "place": place } }))
            .result(&test, red("not_run", &format!("{LOST}  a.rs:{line}")), "", false)
            .result(&format!("skips{line}"), skipped, "", false)
            .result(
                &format!("idle{line}"),
                json!({ "verdict": "fail", "outcome": "passed", "notes": [IDLE] }),
                "",
                false,
            )
    });
    let ran = RecordFolder::new().write("x.jsonl", log).report(&["."]);
    ran.exited(1).never_says(ADVICE).says("18 failed, 9 failed without running");
    assert_eq!([LOST, SKIPPED, IDLE].map(|text| ran.stdout.matches(text).count()), [1; 3], "{ran}");
}

#[test]
fn a_broken_driver_or_a_sick_device_is_said_once_under_gpugate_run() {
    let tests = (0..60).map(|test| format!("#[gpugate::gpu_test] fn t{test}() {{}}\n"));
    let host =
        "gpugate::main!(); #[gpugate::gpu_test(gpus = 0)] fn parses() { assert_eq!(1, 2) }\n";
    let project =
        Project::new("report-broken").test("gpu", &(host.to_owned() + &String::from_iter(tests)));
    let project = project.on(&Scenario::h100().failing("cuInit", 803));
    let ran = gpugate(&project, "run");
    ran.exited(100).never_says(ADVICE).says("right: 2");
    ran.says("Red: 1 failed, 60 failed because of the machine").says("No GPU test ran");
    let said = ran.stdout.clone() + ran.stderr.split_once("Nextest run ID").unwrap().1;
    assert!(said.matches("Likely fix").count() == 1 && said.lines().count() < 40, "{said}");
    let ran = project.output(command(&project, "run").env("PATH", path_without_nextest()));
    assert!(ran.exited(101).to_string().matches("Likely fix").count() < 10, "{ran}");
    gpugate(&project, "skiplist update --bug FIXTURE-7").exited(3).never_says("[[xfail]]");

    let project = project.on(&Scenario::h100().failing("cuDevicePrimaryCtxRetain", 214));
    let ran = gpugate(&project, "run t1");
    ran.exited(100).never_says(ADVICE).says("Red: 11 failed because of the machine");
    assert_eq!(ran.to_string().matches("CUDA_ERROR_ECC_UNCORRECTABLE").count(), 1, "{ran}");
}

#[test]
fn a_worker_that_crashes_at_exit_fails_gpugate_run_and_its_report() {
    let source = r#"gpugate::main!();
        extern "C" fn abort() { std::process::abort() }
        #[gpugate::gpu_test] fn a() { unsafe { libc::atexit(abort) }; }
        #[gpugate::gpu_test] fn b() {}
        #[gpugate::gpu_test] fn c() {}"#;
    let project = Project::new("report-exit").test("gpu", source).on(&Scenario::h100());
    // With a filter, no test is known to be the binary's last, so nextest itself sees no failure.
    let ran = gpugate(&project, "run a b -- --test-threads=1");
    assert_ne!(ran.says("ended badly").says("Red: 2 passed").code, Some(0), "{ran}");
    gpugate(&project, "report").exited(1).says("SIGABRT");
    gpugate(&project, "skiplist update").exited(1).says("No entry can excuse this");
}
