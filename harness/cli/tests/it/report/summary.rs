//! What the summary says of each failure, and of the run as a whole.

use serde_json::json;

use super::{Log, RecordFolder, failed, passed};

fn summary(log: Log) -> gpugate_testkit::Ran {
    RecordFolder::new().write("x.jsonl", log).report(&["."])
}

#[test]
fn each_failure_comes_with_its_values_and_its_best_hint() {
    let bare = |log: Log, test, line: u8, values: [u8; 2]| {
        let [left, right] = values;
        let message = format!("assertion `left == right` failed\n  left: {left}\n right: {right}");
        let output = format!("thread '{test}' (7) panicked at tests/gpu.rs:{line}:5:\n{message}\n");
        log.result(test, failed("fail", &message, None), &output, false)
    };
    let with = |key: &str, value| {
        let mut judgement = failed("fail", "wrong sum", None);
        judgement[key] = value;
        judgement
    };
    let log = bare(bare(Log::plain("x", None).on("t4"), "adds", 3, [0, 1]), "copies", 9, [0, 1]);
    let log = bare(bare(log, "case_1", 20, [4, 5]), "case_2", 20, [4, 5]);
    let culprit = json!({ "passes_alone": { "after": ["queues", "idles"], "culprit": "queues" } });
    let other =
        "this is not the failure that gpu.toml:1 expects for FIXTURE-1: its message lacks \"late\"";
    let log = log
        .result("victim", with("diagnosis", culprit), "", false)
        .result("broken", with("diagnosis", json!("fails_alone")), "", false)
        .result("changed", with("notes", json!([other])), "", false)
        .fail("fills", "Invalid __global__ write\n    at fill+0x70 in a.cu:4")
        .fail("scans", "Invalid __global__ write\n    at scan+0x10 in a.cu:9");
    insta::assert_snapshot!(summary(log).exited(1).stdout);
}

#[test]
fn the_last_line_says_when_no_gpu_test_ran() {
    let last_line = |machine, devices: &[usize]| {
        let log = Log::started("x", Some("ci"), None).on(machine).skip("big", "needs 2 GPUs");
        let log = log.line(json!({ "result": {
            "binary": "pkg::gpu", "test": "a", "judgement": passed(), "devices": devices, "seconds": 0,
        } }));
        summary(log.seal(&[], 0)).exited(0).stdout.lines().last().unwrap().to_owned()
    };
    let green = "Green: 1 passed, 1 skipped on ci";
    assert_eq!(last_line("no-gpu", &[]), format!("{green}. No GPU test ran"));
    assert_eq!(last_line("t4", &[]), format!("{green}. No test that asks for a GPU ran"));
    assert_eq!(last_line("t4", &[0]), green);
}
