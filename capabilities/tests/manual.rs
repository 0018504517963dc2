//! Keeps `docs/facts.md` true to the catalogue.

use std::fmt::Write;
use std::path::Path;

use gpugate_capabilities::catalogue::{self, Group, Source, Spec, Type};
use gpugate_capabilities::{Condition, Machine, Origin};

const GENERATED: &str = "<!-- The rest is generated: GPUGATE_BLESS=1 cargo test -p gpugate-capabilities --test manual -->\n";

fn page() -> (std::path::PathBuf, String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/facts.md");
    let text = std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    (path, text)
}

fn row(spec: &'static Spec) -> String {
    let (name, ty) = (spec.usage(), spec.ty);
    match spec.source {
        Source::Attribute(number) => format!("| `{name}` | {ty} | {number} |"),
        _ if ty == Type::Library => {
            format!("| `{name}` | true if it loads; its version | {} |", spec.meaning)
        }
        _ => format!("| `{name}` | {ty} | {} |", spec.meaning),
    }
}

fn tables() -> Result<String, std::fmt::Error> {
    let mut out = String::from("\n## Built-in machines\n\n| Name | Origin |\n|---|---|\n");
    for name in Machine::builtin_names() {
        match Machine::builtin(name).unwrap().origin {
            Origin::Captured => writeln!(out, "| `{name}` | Captured by the probe |")?,
            Origin::Written(source) => writeln!(out, "| `{name}` | Written from {source} |")?,
        }
    }
    let mut specs: Vec<&Spec> = catalogue::all().collect();
    specs.sort_by_key(|spec| (spec.group == Group::Attribute, spec.group));
    for specs in specs.chunk_by(|a, b| a.group == b.group) {
        let group = specs[0].group;
        let last = if group == Group::Attribute { "`CUdevice_attribute`" } else { "Meaning" };
        writeln!(out, "\n## {group}\n\n| Fact | Type | {last} |\n|---|---|---|")?;
        specs.iter().try_for_each(|spec| writeln!(out, "{}", row(spec)))?;
    }
    Ok(out)
}

#[test]
fn the_tables_are_up_to_date() {
    let (path, text) = page();
    let (written, _) = text.split_once(GENERATED).expect("the page has its marker");
    let expected = format!("{written}{GENERATED}{}", tables().unwrap());
    if std::env::var_os("GPUGATE_BLESS").is_some() {
        std::fs::write(path, expected).unwrap();
    } else {
        assert!(text == expected, "docs/facts.md is out of date.\n{GENERATED}");
    }
}

#[test]
fn every_common_gate_is_a_valid_condition() {
    let (_, text) = page();
    let (_, gates) = text.split_once("## Common gates").unwrap();
    let (gates, _) = gates.split_once(GENERATED).unwrap();
    let cells = gates.lines().filter_map(|row| row.strip_suffix("` |")?.split_once(" | `"));
    let conditions: Vec<&str> = cells.map(|(_, condition)| condition).collect();
    assert!(conditions.len() > 20, "{conditions:?}");
    for condition in conditions {
        assert_eq!(condition.parse::<Condition>().err(), None, "{condition}");
    }
}
