//! Finding and reading record files.

use std::fs::File;
use std::time::{Duration, SystemTime};

use gpugate_engine::{Context, RecordFile};
use gpugate_rules::Judgement;
use serde_json::{Value as Json, json};

use super::{Log, RecordFolder, green};

#[test]
fn a_run_counts_once_however_often_it_is_given() {
    let (folder, log) = (RecordFolder::new(), green("x", "t4"));
    folder
        .write("a/x.jsonl", &log)
        .write("b/deep/copy.jsonl", &log)
        .write("twice.jsonl", log.text.repeat(2));
    let ran = folder.report(&["--json", ".", "a", "a/x.jsonl", "./a/x.jsonl"]);
    let report: Json = ran.exited(0).json();
    assert_eq!(report["counts"], json!({ "pass": 2 }));
    assert_eq!(report["machines"][0]["runs"].as_array().unwrap().len(), 1);
}

#[test]
fn files_may_be_joined_or_saved_on_windows() {
    let joined = format!("\u{feff}{}\n{}", green("x", "t4").text, green("y", "l4").text);
    let cells = RecordFolder::new().write("all.jsonl", joined.replace('\n', "\r\n")).cells();
    assert_eq!(cells, ["l4 a pass", "l4 b pass", "t4 a pass", "t4 b pass"]);
}

#[test]
fn a_last_line_that_is_cut_off_anywhere_loses_only_itself() {
    let before = Log::plain("x", Some("t4")).on("t4").planned(&["a", "b"]).pass("a");
    let whole = before.clone().fail("b", "größer \u{1b} \"x\"");
    let folder = RecordFolder::new();
    for end in before.text.len() + 1..whole.text.len() - 1 {
        folder.write("x.jsonl", &whole.text.as_bytes()[..end]);
        folder
            .report(&["x.jsonl"])
            .says("x.jsonl:5: the last line is cut off")
            .says("1 passed, 1 not run");
    }
    let sealed = green("x", "t4").text;
    folder
        .write("x.jsonl", &sealed[..sealed.len() - 9])
        .report(&["."])
        .exited(1)
        .says("has no seal");
    folder.write("x.jsonl", sealed.trim_end()).report(&["."]).exited(0).never_says("cut off");
}

#[test]
fn what_cannot_be_read_is_refused_with_its_line() {
    let text = green("x", "t4").text;
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let cases = [
        (text.replace("\"format\":2", "\"format\":3"), "x.jsonl:1: this is format version 3"),
        (r#"{"begin":{"new":[],"format":3}}"#.to_owned(), "x.jsonl:1: this is format version 3"),
        (text.replacen("\"passed\"", "\"won\"", 1), "x.jsonl:5: not a gpugate record"),
        (format!("{}{{\"plan\":\n{}", lines[0], lines[1]), "x.jsonl:2: the line is not a whole"),
        (lines[2..].concat(), "x.jsonl:1: the file's beginning is lost"),
        (lines[1..].concat(), "x.jsonl:6: this seal has no `start`"),
        (text.replace("\"shard\":null", "\"shard\":\"4/3\""), "`4/3` is not a shard"),
        ("[".repeat(100_000), "x.jsonl:1: not a gpugate record"),
        (format!("# shard 1\n{text}"), "each line must be one JSON object"),
        (text.replace("\"format\":2", "\"format\":\"2\""), "x.jsonl:1: `format`: invalid type"),
        (String::new(), "x.jsonl holds no records"),
    ];
    for (text, complaint) in cases {
        RecordFolder::new().write("x.jsonl", text).report(&["x.jsonl"]).exited(2).says(complaint);
    }
    RecordFolder::new().report(&["."]).exited(2).says("there are no record files");
    RecordFolder::new().report(&["gone.jsonl"]).exited(2).says("cannot read gone.jsonl");
    RecordFolder::new().report(&[]).exited(2).says("make some with `gpugate run`");
}

#[test]
fn the_last_run_is_the_newest_that_is_not_a_mere_listing() {
    let folder = RecordFolder::new();
    let leave = |name: &str, hour: u64, log: Log| {
        let path = format!("target/gpugate/{name}.jsonl");
        let file = File::open(folder.write(&path, log).0.path(&path)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_hours(hour)).unwrap();
    };
    leave("listing", 3, Log::plain("listing", None).on("t4").planned(&["a"]));
    folder.report(&[]).exited(1).says("listed tests, and ran none");
    leave("z", 1, green("z", "older"));
    leave("a", 2, green("a", "newer"));
    folder.report(&[]).exited(0).says("Green: 2 passed on newer").says("passing over run listing");
    leave("skips", 4, Log::plain("skips", None).on("no-gpu").skip("a", "needs a GPU"));
    folder.report(&[]).says("Nothing ran");
}

#[test]
fn a_report_never_overwrites_records() {
    let (folder, log) = (RecordFolder::new(), green("x", "t4"));
    folder.write("x.jsonl", &log).write("y.jsonl", &log);
    folder.report(&["--junit", "x.jsonl", "y.jsonl"]).exited(2).says("a name of its own");
    assert_eq!(folder.read("x.jsonl"), log.text);
}

/// Every later release must read these files, so they are never written again.
#[test]
fn version_1_files_are_read() {
    let folder = RecordFolder::new();
    folder.write("records.jsonl", include_str!("../../samples/records-v1.jsonl"));
    folder.write("ci/machines/t4.json", include_str!("../../samples/machine-v1.json"));
    insta::assert_snapshot!(folder.report(&[".", "--all", "--expect-lanes"]).exited(1).stdout);
    let path = folder.0.path("ci/machines/t4.json");
    let lane = gpugate_engine::read_machine_file(&path, folder.0.root()).unwrap();
    assert_eq!(lane.machine.devices[0].name(), "Tesla T4");
    assert!(lane.allows_body_skip(&"sample::gpu".into(), "skips_itself"));
}

/// Two runs: one with `--activity --threads-per-test 2`, and one on a GPU that is sick.
#[test]
fn version_2_files_are_read_beside_those_of_version_1() {
    let folder = RecordFolder::new();
    folder.write("new.jsonl", include_str!("../../samples/records-v2.jsonl"));
    insta::assert_snapshot!(folder.report(&[".", "--all"]).exited(1).stdout);
    let count = || folder.cells().len();
    let new = count();
    folder.write("old.jsonl", include_str!("../../samples/records-v1.jsonl"));
    assert_eq!((new, count()), (12, 12 + 11));
    folder.report(&[".", "--junit=r.xml", "--markdown=r.md", "--html=r.html"]).exited(1);
}

#[test]
fn a_record_of_80_mb_from_version_1_is_read_and_every_report_stays_small() {
    let values = "0, ".repeat(40_000_000 / 3);
    let message =
        format!("assertion `left == right` failed\\n  left: [1, {values}]\\n right: [2, {values}]");
    let log = Log::plain("old", Some("t4")).on("t4").fail("big", "MESSAGE");
    let folder = RecordFolder::new();
    folder.write(
        "old.jsonl",
        log.text.replace("\"format\":2", "\"format\":1").replace("MESSAGE", &message),
    );
    let ran = folder.write("new.jsonl", green("new", "l4")).report(&[
        ".",
        "--junit=r.xml",
        "--html=r.html",
    ]);
    ran.exited(1).says(" left: [1, 0").says("right: [2, 0").says("1 failed, 2 passed");
    for text in [ran.stdout, folder.read("r.xml"), folder.read("r.html")] {
        assert!(text.len() < 200_000, "{}", text.len());
    }
}

#[test]
fn a_machine_file_that_is_empty_or_has_text_around_it_is_refused_with_the_cause() {
    let machine = include_str!("../../samples/machine-v1.json");
    for (text, cause) in [
        (String::new(), "t4.json: it is empty"),
        (format!("// The T4 runner\n{machine}"), "t4.json: it does not start with `{`"),
        (format!("```json\n{machine}```\n"), "no comment or other text around it"),
    ] {
        let folder = RecordFolder::new();
        folder.write("x.jsonl", green("x", "t4")).write("ci/machines/t4.json", text);
        folder.report(&[".", "--expect-lanes"]).exited(2).says(cause);
    }
}

#[test]
fn an_error_of_the_harness_is_recorded_without_the_users_folders() {
    let folder = RecordFolder::new();
    let (path, private) = (folder.0.path("x.jsonl"), folder.0.path("ann/lease"));
    let error = File::open(&private).context("lock", &private).unwrap_err();
    let judgement = Judgement::refusal(error.to_string());
    let result = json!({ "result": {
        "binary": "pkg::gpu", "test": "a", "judgement": judgement, "devices": [], "seconds": 0,
    } });
    let seal =
        json!({ "seal": { "filtered": false, "exit": 2, "complaints": [error.to_string()] } });
    let records = [result, seal].map(|record| serde_json::from_value(record).unwrap());
    RecordFile::open(&path).unwrap().append(records).unwrap();
    let text = folder.read("x.jsonl");
    assert!(
        text.matches("cannot lock .../lease: ").count() == 2 && !text.contains("ann/"),
        "{text}"
    );
}
