//! What a report says of copies, activity, memory and time.

use gpugate_capabilities::Machine;
use quick_junit::Report;
use serde_json::{Value as Json, json};

use super::{Log, RecordFolder, passed};

impl Log {
    fn measured(self, test: &str, devices: &[usize], measured: Json) -> Self {
        self.line(json!({ "result": {
            "binary": "pkg::gpu", "test": test, "judgement": passed(), "devices": devices,
            "seconds": 0.1, "measured": measured,
        } }))
    }

    /// Adds workers that are started one after another, and that each take this long to start.
    fn workers(self, count: u64, milliseconds: u64, end: Json) -> Self {
        (0..count).fold(self, |log, id| {
            let (started, ready) = (id * milliseconds * 1000, (id + 1) * milliseconds * 1000);
            log.line(json!({ "worker": {
                "binary": "pkg::gpu", "id": id, "devices": [0], "asked": started, "started": started,
                "ready": ready, "ended": ready, "tests": 1, "last_test": "a", "end": end,
            } }))
        })
    }
}

#[test]
fn replacements_that_cost_real_time_come_with_their_cause_and_its_mend() {
    let summary = |count, milliseconds, end: Json| {
        let log = Log::plain("x", None).on("t4").pass("a").workers(count, milliseconds, end);
        RecordFolder::new().write("x.jsonl", log).report(&["."])
    };
    let variable = || json!({ "replaced": { "variable": "RUST_LOG" } });
    summary(50, 200, variable())
        .exited(0)
        .says("pkg::gpu took 10.0 s to start 50 workers")
        .says("a change to the variable `RUST_LOG` (the first was `a`)")
        .says("`keep_env = [\"RUST_LOG\"]` under `[workers]`");
    summary(9, 200, json!({ "replaced": { "thread": "poller" } })).says("`poller`").says("Join");
    summary(9, 200, json!({ "single_use": "vague_xfail" })).says("Add `matches");
    for fine in [
        summary(3, 900, variable()),
        summary(50, 2, variable()),
        summary(50, 200, json!("retired")),
    ] {
        fine.never_says("slow");
    }
}

#[test]
fn a_zero_is_reported_only_where_it_was_measured() {
    let did = |launches: u8| json!({ "measured": { "launches": launches, "copies": 0, "peak_memory": 64 } });
    let log = Log::plain("x", Some("t4"))
        .on("t4")
        .measured("busy", &[0], json!({ "activity": did(3), "peak_memory": 4096 }))
        .measured("host", &[], json!({ "activity": did(0) }))
        .measured("idle", &[0], json!({ "activity": did(0) }))
        .measured("taken", &[0], json!({ "activity": { "unwatched": "CUPTI is taken" } }))
        .pass("unseen");
    let folder = RecordFolder::new();
    folder
        .write("x.jsonl", log)
        .write("y.jsonl", Log::plain("y", Some("l4")).on("l4").pass("idle"));
    let ran = folder.report(&[".", "--junit=r.xml", "--markdown=r.md"]);
    ran.exited(0)
        .says("Passed with no work on the device\n  1 test: no kernel was launched")
        .says("nothing was copied  on [t4]\n      pkg::gpu idle\n")
        .says("1 test: CUPTI is taken  on [t4]\n      pkg::gpu taken\n")
        .says("1 test: no activity was recorded  on [t4]\n      pkg::gpu unseen\n")
        .never_says("[l4]");
    assert!(folder.read("r.md").contains("### Passed with no work on the device"));

    let junit = Report::deserialize_from_str(&folder.read("r.xml")).unwrap();
    let properties = |case: usize| {
        let all = junit.test_suites[2].test_cases[case].properties.iter();
        Vec::from_iter(all.map(|it| format!("{}={}", it.name.as_str(), it.value.as_str())))
            .join(" ")
    };
    assert_eq!(
        [0, 3, 4].map(properties),
        [
            "peak_memory_bytes=4096 activity.launches=3 activity.copies=0 activity.peak_memory_bytes=64",
            "activity.unwatched=CUPTI is taken",
            ""
        ]
    );
    let json: Json = folder.report(&[".", "--json"]).json();
    let [busy, unseen] = [0, 4].map(|test| &json["tests"][test]["results"][0]);
    assert_eq!((&busy["peak_memory"], &busy["activity"]), (&json!(4096), &did(3)));
    assert_eq!((unseen.get("peak_memory"), unseen.get("activity")), (None, None));
}

#[test]
fn a_stress_run_says_how_many_copies_ran_and_is_red_if_it_stressed_nothing() {
    let stressed = |copies: u8, iterations: u8| {
        Log::plain("x", None).line(json!({ "suite": {
            "format": 2, "run": "x", "time": 1, "binary": "pkg::gpu", "lane": null,
            "machine": Machine::builtin("t4"), "stress": { "copies": copies, "iterations": iterations },
        } }))
    };
    let report = |log| RecordFolder::new().write("x.jsonl", log).report(&["."]);
    let log = stressed(8, 5).measured("a", &[0], json!({ "copies": 8, "iterations": 5 })).pass("b");
    report(log)
        .exited(0)
        .says("--threads-per-test 8: 1 test ran as 8 copies at once, 1 test ran as one copy")
        .says("--iterations 5: repeated 1 of 2 tests");
    report(stressed(8, 1).pass("b")).exited(1).says("--threads-per-test had no effect");
    report(stressed(1, 5).pass("b")).exited(1).says("--iterations had no effect");
    report(stressed(8, 5).skip("b", "needs a GPU")).exited(0).says("Nothing ran");
}
