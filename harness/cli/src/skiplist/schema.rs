//! The JSON Schema of a list. Its tables and keys are those that the reader takes.

use gpugate_rules::notation::{MAX_ATTEMPTS, MAX_THREADS, arguments};
use gpugate_rules::{Failure, Table};
use serde_json::{Map, Value as Json, json};

pub fn of_a_list() -> Json {
    let tables = Table::ALL.map(|table| (table.name().to_owned(), of_a_table(table)));
    let mut keys = Vec::from_iter(Table::ALL.into_iter().flat_map(Table::keys));
    keys.sort_unstable();
    keys.dedup();
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "gpugate skiplist",
        "type": "object",
        "additionalProperties": false,
        "properties": Map::from_iter(tables),
        "definitions": Map::from_iter(keys.into_iter().map(|key| (key.to_owned(), of_a_key(key)))),
    })
}

fn object(keys: &[&str]) -> Json {
    let refer = |key: &&str| (key.to_string(), json!({ "$ref": format!("#/definitions/{key}") }));
    let properties = Map::from_iter(keys.iter().map(refer));
    json!({ "type": "object", "additionalProperties": false, "properties": properties })
}

fn of_a_table(table: Table) -> Json {
    let any_of =
        |keys: &[&str]| Json::from_iter(keys.iter().map(|key| json!({ "required": [key] })));
    let states = |key: &&str| !["tests", "binary", "review_by", "reason", "when"].contains(key);
    let stated = |key: &str| json!({ "required": [key], "properties": { key: { "not": { "const": false } } } });
    let some_marker = || Json::from_iter(table.keys().into_iter().filter(states).map(stated));
    let (description, needs) = match table {
        Table::Skip => ("Tests that do not run.", any_of(&["reason", "bug"])),
        Table::Xfail => (
            "Tests that run, and are expected to fail.",
            json!([
                { "required": ["bug"], "properties": { "strict": { "const": true } } },
                { "required": ["bug", "matches"] },
            ]),
        ),
        Table::Flaky => ("Tests whose known failure is retried.", any_of(&["bug"])),
        Table::Require => ("What tests need. They are skipped without it.", some_marker()),
        Table::Mark => ("How tests are run.", some_marker()),
    };
    let mut entry = object(&table.keys());
    entry["required"] = json!(["tests"]);
    entry["anyOf"] = needs;
    json!({ "description": description, "type": "array", "items": entry })
}

fn of_a_key(key: &str) -> Json {
    let text = || json!({ "type": "string", "pattern": "\\S" });
    let flag = || json!({ "type": "boolean" });
    let count = |least, most| json!({ "type": "integer", "minimum": least, "maximum": most });
    let like = |pattern: &str| json!({ "type": "string", "pattern": pattern });
    let (mut schema, description) = match key {
        "tests" => (
            json!({ "anyOf": [{ "type": "array", "items": text(), "minItems": 1 }, text()] }),
            "Whole test names, with `*` as the only wildcard. A function covers its rstest cases.",
        ),
        "binary" => (text(), "A nextest binary id, such as `package::target`. `*` is a wildcard."),
        "review_by" => (
            like("^\\s*[0-9]{4}-[0-9]{2}-[0-9]{2}"),
            "The day after which `gpugate skiplist check` fails, as in 2027-07-01.",
        ),
        "when" => {
            (text(), "The condition under which this applies. `gpugate facts` lists the facts.")
        }
        "requires" => (text(), "The condition that a device must satisfy."),
        "reason" => (text(), "Why."),
        "bug" => (text(), "A real bug: `nvbug N`, `owner/repo#N`, `KEY-N` or a URL."),
        "matches" => (text(), "Text that the failure's message holds. Any other failure is red."),
        "outcome" => {
            let words = Failure::ALL.map(Failure::word);
            let either_case = |c: char| format!("[{c}{}]", c.to_ascii_uppercase());
            let spelt = words.map(|word| String::from_iter(word.chars().map(either_case)));
            let any_case = like(&format!("^\\s*({})\\s*$", spelt.join("|")));
            (json!({ "anyOf": [{ "enum": words }, any_case] }), "How the test fails.")
        }
        "strict" => (flag(), "Whether a pass fails the run. `false` needs `matches`."),
        "attempts" => (count(2, MAX_ATTEMPTS), "How many attempts to make in all."),
        "gpus" => (
            json!({ "anyOf": [
                { "type": "integer", "minimum": 0 },
                like("^ *[0-9]+ *(\\.\\. *(=? *[0-9]+)?)? *$"),
            ] }),
            "How many devices a test takes: a number, or a range such as \"2..\".",
        ),
        "run_ignored" => (flag(), "Lift an `#[ignore]` where the requirements are met."),
        "peers" => (flag(), "The devices must reach each other's memory."),
        "same_model" => (flag(), "The devices must be of one model."),
        "each_gpu" => (flag(), "Run on each device that qualifies, in turn."),
        "threads" => (count(1, MAX_THREADS), "Always run this many copies at once."),
        "max_threads" => (count(1, MAX_THREADS), "Never run more copies than this."),
        "thread_unsafe" => (
            json!({ "anyOf": [flag(), text(), object(arguments(key))] }),
            "Run one copy only. Text gives the reason.",
        ),
        "exclusive" => (flag(), "No other test has the device meanwhile."),
        "isolated" => (flag(), "Run in a fresh process."),
        "expect_fault" => (flag(), "The body faults the device on purpose, and must."),
        "timeout" => (like("^\\s*[0-9].*[^0-9\\s]\\s*$"), "A time limit, such as \"30s\"."),
        "leak_check" => (flag(), "Fail if device memory stays allocated."),
        "serial" => (text(), "Tests that give the same name here never overlap."),
        "memory" => (
            like("^\\s*[0-9].*[Bb]\\s*$"),
            "The most device memory that a test holds at once, such as \"9GiB\".",
        ),
        "skip_message" => (text(), "A pass whose output holds this text is a skip."),
        "uncovered" => (text(), "Why it is fine that no lane runs the test."),
        _ => unreachable!("the reader takes `{key}`, and the schema does not describe it"),
    };
    schema["description"] = description.into();
    schema
}
