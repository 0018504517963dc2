//! `gpugate report`, on records that are written here.

mod completeness;
mod files;
mod formats;
mod manual;
mod merging;
mod page;
mod sickness;
mod summary;
mod topics;

use std::process::Command;

use gpugate_capabilities::Machine;
use gpugate_testkit::{Folder, Ran};
use serde_json::{Value as Json, json};

/// An empty workspace to keep records in.
struct RecordFolder(Folder);

impl RecordFolder {
    fn new() -> Self {
        Self(Folder::default())
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        self.0.write(path, contents);
        self
    }

    fn read(&self, path: &str) -> String {
        self.0.read(path)
    }

    fn report(&self, arguments: &[&str]) -> Ran {
        let mut command = Command::new(crate::cli::GPUGATE);
        command.env_clear().current_dir(self.0.root()).arg("report").args(arguments);
        Ran::of(&mut command)
    }

    /// `machine test status` for each cell of the report on the whole folder.
    fn cells(&self) -> Vec<String> {
        cells(&self.report(&[".", "--json"]))
    }
}

pub fn cells(ran: &Ran) -> Vec<String> {
    let report: Json = ran.json();
    let mut cells = Vec::new();
    for test in report["tests"].as_array().unwrap() {
        for result in test["results"].as_array().unwrap() {
            let words = [&result["machine"], &test["test"], &result["status"]];
            cells.push(words.map(|word| word.as_str().unwrap()).join(" "));
        }
    }
    cells.sort();
    cells
}

/// The text of a record file, as it grows. Its tests are all in the binary `pkg::gpu`.
#[derive(Clone)]
struct Log {
    id: String,
    lane: Option<String>,
    text: String,
}

impl Log {
    /// A run under plain nextest.
    fn plain(id: &str, lane: Option<&str>) -> Self {
        Self { id: id.to_owned(), lane: lane.map(str::to_owned), text: String::new() }
    }

    /// A run under `gpugate run`.
    fn started(id: &str, lane: Option<&str>, shard: Option<&str>) -> Self {
        let start = json!({ "format": 2, "run": id, "time": 1, "lane": lane, "shard": shard });
        Self::plain(id, lane).line(json!({ "start": start }))
    }

    fn line(self, record: Json) -> Self {
        Self { text: format!("{}{record}\n", self.text), ..self }
    }

    fn on(self, builtin: &str) -> Self {
        self.on_machine(json!(Machine::builtin(builtin).unwrap()))
    }

    fn on_machine(self, machine: Json) -> Self {
        let suite = json!({
            "format": 2, "run": self.id, "time": 1, "binary": "pkg::gpu", "lane": self.lane,
            "machine": machine,
        });
        self.line(json!({ "suite": suite }))
    }

    fn plan(self, test: &str, plan: Json) -> Self {
        self.line(json!({ "plan": { "binary": "pkg::gpu", "test": test, "plan": plan } }))
    }

    fn planned(self, tests: &[&str]) -> Self {
        tests.iter().fold(self, |log, test| log.plan(test, json!("run")))
    }

    fn skip(self, test: &str, why: &str) -> Self {
        let place = json!({ "file": "tests/gpu.rs", "line": 7 });
        self.plan(test, json!({ "skip": { "text": why, "place": place } }))
    }

    fn result(self, test: &str, judgement: Json, output: &str, retry: bool) -> Self {
        self.line(json!({ "result": {
            "binary": "pkg::gpu", "test": test, "judgement": judgement, "devices": [0],
            "seconds": 0.25, "output": output, "retry": retry,
        } }))
    }

    fn pass(self, test: &str) -> Self {
        self.result(test, passed(), "", false)
    }

    fn fail(self, test: &str, message: &str) -> Self {
        self.result(test, failed("fail", message, None), "", false)
    }

    fn problem(self, kind: &str, text: &str) -> Self {
        self.line(json!({ "problem": { "kind": kind, "text": text, "fix": "Do this about it" } }))
    }

    fn seal(self, selected: &[&str], exit: i32) -> Self {
        let selected = json!({ "pkg::gpu": selected });
        self.line(json!({ "seal": { "filtered": false, "selected": selected, "exit": exit } }))
    }
}

impl AsRef<[u8]> for Log {
    fn as_ref(&self) -> &[u8] {
        self.text.as_bytes()
    }
}

fn passed() -> Json {
    json!({ "verdict": "pass", "outcome": "passed" })
}

fn failed(verdict: &str, message: &str, bug: Option<&str>) -> Json {
    json!({ "verdict": verdict, "outcome": { "failed": ["fail", message] }, "bug": bug })
}

/// A complete run in which `a` and `b` pass.
fn green(id: &str, lane: &str) -> Log {
    let log = Log::started(id, Some(lane), None).on("t4").planned(&["a", "b"]);
    log.pass("a").pass("b").seal(&["a", "b"], 0)
}
