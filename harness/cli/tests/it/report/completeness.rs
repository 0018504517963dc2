//! What the seals show, and what is said without them.

use gpugate_capabilities::Machine;
use serde_json::json;

use super::{Log, RecordFolder, green};

fn shard(shard: &str) -> Log {
    Log::started(shard, Some("t4"), Some(shard)).on("t4").planned(&["a", "b"])
}

#[test]
fn a_missing_shard_is_red_even_if_it_would_have_been_empty() {
    let folder = RecordFolder::new();
    folder.write("1.jsonl", shard("1/3").pass("a").seal(&["a"], 0));
    folder.report(&["."]).exited(1).says("missing shard 2/3, 3/3").says("pkg::gpu b");
    folder.write("2.jsonl", shard("2/3").pass("b").seal(&["b"], 0));
    folder.report(&["."]).exited(1).says("missing shard 3/3").says("Red: 2 passed");
    folder.write("3.jsonl", shard("3/3").seal(&[], 0));
    folder.report(&["."]).exited(0).says("Green: 2 passed on t4");
}

#[test]
fn a_test_that_falls_between_the_shards_is_red() {
    let folder = RecordFolder::new();
    folder.write("1.jsonl", shard("1/2").pass("a").seal(&["a"], 0));
    folder.write("2.jsonl", shard("2/2").pass("a").seal(&["a"], 0));
    assert_eq!(folder.cells(), ["t4 a pass", "t4 b missing"]);
    folder.report(&["."]).exited(1);
}

#[test]
fn a_selected_test_with_no_result_is_red_whatever_other_runs_say() {
    let folder = RecordFolder::new();
    let lost = Log::started("x", Some("t4"), None).on("t4").planned(&["a", "b"]).pass("a");
    folder
        .write("1.jsonl", lost.seal(&["a", "b", "unplanned"], 0))
        .write("2.jsonl", green("y", "t4"));
    assert_eq!(folder.cells(), ["t4 a pass", "t4 b missing", "t4 unplanned missing"]);
    folder.report(&["."]).exited(1).says("it was selected, and has no result");
}

#[test]
fn a_killed_run_is_red_however_far_it_came() {
    let started = Log::started("x", None, None);
    let listed = started.clone().on("t4").planned(&["a"]);
    for log in [started, listed.clone(), listed.pass("a")] {
        RecordFolder::new().write("x.jsonl", log).report(&["."]).exited(1).says("it was killed");
    }
}

#[test]
fn a_failure_outside_the_records_is_red() {
    let passing = Log::started("x", None, None).on("t4").planned(&["a"]).pass("a");
    let folder = RecordFolder::new();
    folder.write("x.jsonl", passing.clone().seal(&["a"], 100));
    folder.report(&["."]).exited(1).says("exited with code 100");
    let seal =
        json!({ "filtered": false, "selected": null, "exit": 1, "complaints": ["tests are lost"] });
    folder.write("x.jsonl", passing.line(json!({ "seal": seal })));
    folder.report(&["."]).exited(1).says("tests are lost");
}

#[test]
fn a_filtered_run_answers_for_its_selection_alone() {
    let log = Log::started("x", Some("t4"), None).on("t4").planned(&["a", "b"]).skip("c", "no");
    let seal = json!({ "filtered": true, "selected": { "pkg::gpu": ["a"] }, "exit": 0 });
    let folder = RecordFolder::new();
    folder.write("x.jsonl", log.pass("a").line(json!({ "seal": seal })));
    folder.report(&["."]).exited(0).says("1 passed, 2 not run");
}

#[test]
fn unsealed_records_are_reported_and_never_called_green() {
    let folder = RecordFolder::new();
    folder.write("x.jsonl", Log::plain("x", None).on("t4").planned(&["a", "b"]).pass("a"));
    let ran = folder.report(&["."]);
    ran.exited(0).says("cannot vouch").says("1 passed, 1 not run").never_says("Green");
    folder.report(&[".", "--deny-unsealed"]).exited(1);
}

#[test]
fn a_plain_run_that_died_before_its_first_result_is_unsealed_too() {
    let folder = RecordFolder::new();
    folder.write("x.jsonl", green("x", "t4"));
    folder.write("y.jsonl", Log::plain("y", Some("l4")).on("l4").planned(&["a", "b"]));
    folder.report(&["."]).exited(0).says("run y listed tests, and ran none");
    folder.report(&[".", "--deny-unsealed"]).exited(1).says("run y is not sealed");
}

#[test]
fn a_run_that_skipped_everything_is_not_called_green() {
    let log = Log::started("x", None, None).on("no-gpu").skip("a", "needs a GPU").seal(&["a"], 0);
    RecordFolder::new()
        .write("x.jsonl", log)
        .report(&["."])
        .exited(0)
        .says("Nothing ran: 1 skipped");
}

#[test]
fn a_lane_that_left_no_records_can_be_demanded() {
    let folder = RecordFolder::new();
    folder.write("x.jsonl", green("x", "t4"));
    folder.report(&["--expect-lanes", "."]).exited(2).says("there are no lanes");
    for lane in ["t4", "l4"] {
        folder
            .write(&format!("ci/machines/{lane}.json"), json!(Machine::builtin(lane)).to_string());
    }
    folder.report(&["--expect-lanes", "."]).exited(1).says("lane `l4` left no records");
    folder.report(&["--expect-lanes=t4", "."]).exited(0);
}
