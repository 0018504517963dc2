//! Which runs share a machine, and which of a test's results is told.

use gpugate_capabilities::Machine;
use serde_json::{Value as Json, json};

use super::{Log, RecordFolder, failed, green, passed};

fn t4(change: impl FnOnce(&mut Json)) -> Json {
    let mut machine = json!(Machine::builtin("t4"));
    change(&mut machine);
    machine
}

fn passes(test: &str, lane: Option<&str>, machine: Json) -> Log {
    Log::plain(test, lane).on_machine(machine).planned(&[test]).pass(test)
}

#[test]
fn like_runners_merge_wherever_their_cards_are_plugged_in() {
    let folder = RecordFolder::new();
    let in_slot = |slot: u8| t4(|m| m["devices"][0]["facts"]["gpu.pci_bus_id"] = json!(slot));
    folder
        .write("1.jsonl", passes("a", None, in_slot(1)))
        .write("2.jsonl", passes("b", None, in_slot(2)));
    folder.write("3.jsonl", passes("c", None, t4(|m| m["facts"]["tool('nvcc')"] = json!(true))));
    assert_eq!(folder.cells(), ["a", "b", "c"].map(|test| format!("Tesla T4, linux {test} pass")));
}

#[test]
fn unlike_runners_are_named_by_what_differs_unless_they_share_a_lane() {
    let both = |lane| {
        let newer = t4(|m| m["facts"]["driver.version"] = json!("600.1"));
        let folder = RecordFolder::new();
        folder
            .write("1.jsonl", passes("a", lane, t4(|_| ())))
            .write("2.jsonl", passes("b", lane, newer));
        folder.cells()
    };
    assert_eq!(both(Some("t4")), ["t4 a pass", "t4 b pass"]);
    assert_eq!(
        both(None),
        [
            "Tesla T4, linux, driver.version 595.91.07 a pass",
            "Tesla T4, linux, driver.version 600.1 b pass"
        ]
    );
}

#[test]
fn no_run_hides_the_failure_of_another() {
    let red = Log::plain("red", Some("t4")).on("t4").planned(&["a"]).fail("a", "wrong sum");
    for names in [["1.jsonl", "2.jsonl"], ["2.jsonl", "1.jsonl"]] {
        let folder = RecordFolder::new();
        folder.write(names[0], &red).write(names[1], green("green", "t4"));
        assert_eq!(folder.cells(), ["t4 a fail", "t4 b pass"]);
    }
}

#[test]
fn only_a_retry_makes_a_failure_flaky() {
    let failure = || failed("fail", "wrong sum", None);
    let log = Log::plain("x", Some("t4")).on("t4").planned(&["retried", "stressed", "hopeless"]);
    let log = log.fail("retried", "wrong sum").result("retried", failure(), "", true).result(
        "retried",
        passed(),
        "",
        true,
    );
    let log = log.fail("stressed", "wrong sum").pass("stressed");
    let log = log.fail("hopeless", "wrong sum").result("hopeless", failure(), "", true);
    let cells = RecordFolder::new().write("x.jsonl", log).cells();
    assert_eq!(cells, ["t4 hopeless fail", "t4 retried flaky", "t4 stressed fail"]);
}

#[test]
fn a_retry_that_skips_itself_makes_no_failure_good() {
    let skipped = json!({ "verdict": "skip", "outcome": { "skipped": "the device is gone" } });
    let log = Log::started("x", Some("t4"), None).on("t4").planned(&["a"]).fail("a", "wrong sum");
    let log = log.result("a", skipped, "", true).seal(&["a"], 0);
    assert_eq!(RecordFolder::new().write("x.jsonl", log).cells(), ["t4 a fail"]);
}

#[test]
fn a_binary_that_is_planned_twice_counts_once_by_its_last_plans() {
    let log = Log::started("x", Some("t4"), None).on("t4").planned(&["a", "b"]).pass("a");
    let log = log.on("t4").planned(&["a"]).skip("b", "not now").seal(&["a", "b"], 0);
    assert_eq!(RecordFolder::new().write("x.jsonl", log).cells(), ["t4 a pass", "t4 b skip"]);
}

#[test]
fn the_summary_groups_by_cause_and_ends_with_what_needs_action() {
    let run = |lane: &str| {
        let log = Log::started(lane, Some(lane), None).on(lane).planned(&["sum", "known", "shaky"]);
        let log = log.skip("big::one", "needs 2 GPUs").skip("big::two", "needs 2 GPUs");
        log.result("known", failed("xfail", "never written", Some("FIXTURE-1")), "", false)
    };
    let t4 = run("t4").fail("sum", "wrong sum\n  left: 1").pass("shaky");
    let l4 = run("l4").pass("sum").result(
        "shaky",
        failed("flaky", "busy", Some("FIXTURE-2")),
        "",
        false,
    );
    let folder = RecordFolder::new();
    folder.write("t4.jsonl", t4.seal(&[], 100)).write("l4.jsonl", l4.seal(&[], 0));
    insta::assert_snapshot!(folder.report(&["."]).exited(1).stdout);
}
