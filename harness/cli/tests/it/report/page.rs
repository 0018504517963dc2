//! The data in the HTML page, and the example in `docs/reports.md`. `ci/browser` tests what the
//! page makes of its data.

use gpugate_testkit::{Page, Project, Scenario};
use serde_json::{Value as Json, json};

use super::{Log, RecordFolder, failed, passed};
use crate::cli::gpugate;

fn data(page: &str) -> Json {
    let (_, rest) = page.split_once("type=\"application/json\">").unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

fn list(json: &Json) -> &[Json] {
    json.as_array().unwrap()
}

fn assert_time_adds_up(timeline: &Json) {
    let parts = timeline["spent"].as_object().unwrap().values().map(|part| part.as_f64().unwrap());
    let length = timeline["length"].as_f64().unwrap();
    assert!((parts.sum::<f64>() / length - 1.0).abs() < 1e-3, "{}", timeline["spent"]);
}

/// The timeline of a run with these workers and results.
fn timeline(records: impl IntoIterator<Item = Json>) -> Json {
    let lines = String::from_iter(records.into_iter().map(|record| format!("{record}\n")));
    let folder = RecordFolder::new();
    folder.write("x.jsonl", Log::plain("x", None).on("t4").text + &lines);
    folder.report(&[".", "--html=r.html"]).exited(0);
    data(&folder.read("r.html"))["runs"][0]["timeline"].take()
}

fn worker(id: u64, [asked, started, ready, ended]: [u64; 4]) -> Json {
    json!({ "worker": {
        "binary": "pkg::gpu", "id": id, "devices": [0], "asked": asked, "started": started,
        "ready": ready, "ended": ended, "tests": 1, "last_test": "gone",
        "end": { "replaced": "memory" },
    } })
}

fn result(worker: u64, began: u64, seconds: f64) -> Json {
    json!({ "result": {
        "binary": "pkg::gpu", "test": format!("t{began}"), "judgement": passed(), "devices": [0],
        "seconds": seconds, "measured": { "began": began, "worker": worker },
    } })
}

#[test]
fn a_real_run_has_its_workers_and_its_bugs_on_the_page() {
    let source = r#"gpugate::main!();
        #[gpugate::gpu_test] fn leaves_a_variable() { unsafe { std::env::set_var("LEFT", "1") } }
        #[gpugate::gpu_test(isolated)] fn alone() {}
        #[gpugate::gpu_test] fn passes_at_once() {}"#;
    let flaky = "[[flaky]]\ntests = ['passes_at_once']\nbug = 'FIXTURE-5'\nreason = 'a fixture'\n";
    let project = Project::new("report-page").test("gpu", source).file("skiplists/a.toml", flaky);
    let project = project.on(&Scenario::h100());
    gpugate(&project, "run").exited(0);
    gpugate(&project, "report --html target/r.html").exited(0);
    let data = data(&project.read("target/r.html"));
    assert_eq!(data["bugs"][0]["name"], "FIXTURE-5");

    let timeline = &data["runs"][0]["timeline"];
    assert_time_adds_up(timeline);
    let mut endings = Vec::from_iter(list(&timeline["endings"]).iter().map(|it| &it["cause"]));
    endings.sort_by_key(|text| text.as_str());
    let replaced = "because tests ended with a change to the variable `LEFT`";
    assert_eq!(endings, [replaced, "for tests that get a process of their own"]);
    let mut drawn = 0;
    for worker in list(&timeline["workers"]) {
        assert!(worker["started"].as_u64() < worker["ready"].as_u64(), "{worker}");
        drawn += list(&worker["stretches"]).iter().flat_map(|it| it["tests"].as_u64()).sum::<u64>();
    }
    assert_eq!(drawn, 3);
}

#[test]
fn a_timeline_is_bounded_and_still_counts_every_worker() {
    let timeline = timeline((0..1500).flat_map(|id| {
        [worker(id, [0, 0, 60, 100].map(|it| it + id * 100)), result(id, id * 100 + 60, 40e-6)]
    }));
    assert_eq!(list(&timeline["workers"]).len(), 1000);
    assert_eq!(timeline["endings"][0]["workers"], 1500);
    assert_eq!(timeline["spent"]["starting"], 1500.0 * 60.0);
    assert_time_adds_up(&timeline);
}

#[test]
fn times_that_make_no_sense_still_give_a_timeline() {
    let workers = [worker(1, [900, 800, 700, 100]), worker(2, [0, 0, u64::MAX, u64::MAX])];
    let results = [result(1, 50, 1.0), result(1, 850, -1.0), result(3, u64::MAX - 1, 1e30)];
    assert_time_adds_up(&timeline(workers.into_iter().chain(results)));
}

#[test]
fn the_manual_shows_the_summary_as_it_is() {
    let message = "assertion `left == right` failed\n  left: 499500\n right: 499499";
    let output = format!("thread 'scan::sums' panicked at tests/gpu.rs:31:5:\n{message}\n");
    let mut victim = failed("fail", "the stream was not empty", None);
    victim["diagnosis"] = json!({ "passes_alone": { "after": [], "culprit": "streams::queues" } });
    let log = Log::started("x", Some("h100"), None).on("h100").pass("streams::queues");
    let log = log.result("scan::sums", failed("fail", message, None), &output, false);
    let log = log.result("streams::idle", victim, "", false).seal(&[], 100);
    let ran = RecordFolder::new().write("x.jsonl", log).report(&["."]);
    assert_eq!(ran.exited(1).stdout, Page::read("docs/reports.md").blocks("text")[0]);
}
