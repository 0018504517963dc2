//! The published JSON Schema, and that it agrees with the reader.

use std::path::Path;

use gpugate_engine::{TextFile, lists};
use gpugate_rules::Table;
use serde_json::{Value as Json, json};

use super::Sandbox;

fn printed() -> String {
    Sandbox::new("").skiplist("schema").exited(0).stdout.clone()
}

#[test]
fn the_published_schema_is_up_to_date() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/skiplist.schema.json");
    assert!(
        std::fs::read_to_string(path).unwrap().replace("\r\n", "\n") == printed(),
        "run `cargo gpugate skiplist schema > docs/skiplist.schema.json`"
    );
}

/// Draft 7, as far as the schema uses it.
fn is_valid(value: &Json, schema: &Json, root: &Json) -> bool {
    let holds = |(keyword, rule): (&String, &Json)| {
        let rules = || rule.as_array().unwrap().iter();
        let mut members = value.as_object().into_iter().flatten();
        match keyword.as_str() {
            "$schema" | "title" | "description" | "definitions" => true,
            "$ref" => is_valid(value, root.pointer(&rule.as_str().unwrap()[1..]).unwrap(), root),
            "type" => match value {
                Json::Bool(_) => rule == "boolean",
                Json::Number(number) => rule == "integer" && number.is_i64(),
                Json::String(_) => rule == "string",
                Json::Array(_) => rule == "array",
                _ => rule == "object",
            },
            "anyOf" => rules().any(|rule| is_valid(value, rule, root)),
            "not" => !is_valid(value, rule, root),
            "const" => value == rule,
            "enum" => rules().any(|rule| value == rule),
            "required" => rules().all(|key| value.get(key.as_str().unwrap()).is_some()),
            "properties" => members.all(|(k, v)| rule.get(k).is_none_or(|r| is_valid(v, r, root))),
            "additionalProperties" => {
                members.all(|(key, _)| schema["properties"].get(key).is_some())
            }
            "items" => value.as_array().into_iter().flatten().all(|v| is_valid(v, rule, root)),
            "minItems" => value.as_array().is_none_or(|a| Some(a.len() as u64) >= rule.as_u64()),
            "minimum" => value.as_i64().is_none_or(|number| Some(number) >= rule.as_i64()),
            "maximum" => value.as_i64().is_none_or(|number| Some(number) <= rule.as_i64()),
            "pattern" => value.as_str().is_none_or(|text| {
                regex_lite::Regex::new(rule.as_str().unwrap()).unwrap().is_match(text)
            }),
            _ => panic!("`{keyword}` is new to this test"),
        }
    };
    schema.as_object().unwrap().iter().all(holds)
}

/// Each key of any table, with each sort of value or left out, in an entry of each table.
#[test]
fn the_schema_and_the_reader_accept_the_same_entries() {
    let schema: Json = serde_json::from_str(&printed()).unwrap();
    #[rustfmt::skip]
    let values = json!([
        null, true, false, -1, 0, 1, 2, 100, 101, 1024, 1025, 2.5, "", " ", "wsl", "FIXTURE-7", "crash",
        "Timeout", "2", "2..", "2..=4", "30s", "2027-07-01", [], ["a"], [""], [1], { "reason": "r" },
        { "other": "r" },
    ]);
    let keys = Table::ALL.into_iter().flat_map(Table::keys).chain(["unknown"]);
    let (keys, mut accepted) = (std::collections::BTreeSet::from_iter(keys), 0);
    for (table, mut entry) in [
        ("skip", json!({ "reason": "r" })),
        ("xfail", json!({ "bug": "FIXTURE-7" })),
        ("xfail", json!({ "bug": "FIXTURE-7", "matches": "m" })),
        ("flaky", json!({ "bug": "FIXTURE-7" })),
        ("require", json!({ "peers": true })),
        ("mark", json!({ "isolated": true })),
    ] {
        entry["tests"] = "a".into();
        for (key, value) in
            keys.iter().flat_map(|k| values.as_array().unwrap().iter().map(move |v| (k, v)))
        {
            let mut entry = entry.as_object().unwrap().clone();
            entry.insert(key.to_string(), value.clone());
            entry.retain(|_, value| !value.is_null());
            let lines = entry
                .iter()
                .map(|(k, v)| format!("{k} = {}\n", v.to_string().replace("\":", "\" = ")));
            let text = format!("[[{table}]]\n{}", String::from_iter(lines));
            let reads =
                lists::parse(&TextFile { name: "a".into(), text: text.clone() }).1.is_empty();
            let validates = is_valid(&json!({ table: [entry] }), &schema, &schema);
            // Conditions and bug ids have grammars of their own, which only the reader knows.
            let is_beyond_it = ["when", "requires", "bug"].contains(key) && value.is_string()
                || *key == "timeout" && value.as_str().is_some_and(|text| text.contains(".."));
            assert!(reads == validates || validates && is_beyond_it, "read: {reads}\n{text}");
            accepted += usize::from(reads);
        }
    }
    assert!(accepted > 300, "{accepted}");
}
