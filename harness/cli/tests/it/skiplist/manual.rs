//! Runs the examples of `docs/skiplists.md`.

use gpugate_exec::{Source, lists};
use gpugate_rules::Table;
use gpugate_testkit::{Gpu, Project, Scenario};

use super::gpugate;

const SUITE: &str = r#"gpugate::main!();

#[gpugate::gpu_test]
fn field_values_are_populated() {
    assert!(gpugate::holds!("driver.version >= 580.0"), "field 17 was never written");
}
"#;

fn page() -> String {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/skiplists.md");
    std::fs::read_to_string(path).unwrap().replace("\r\n", "\n")
}

fn blocks(language: &str) -> Vec<String> {
    let of_it = |block: &str| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned());
    let blocks = Vec::from_iter(page().split("```").skip(1).step_by(2).filter_map(of_it));
    assert!(!blocks.is_empty(), "there is no {language} example");
    blocks
}

#[test]
fn the_lists_load_and_the_table_has_every_key() {
    for text in blocks("toml") {
        assert!(!lists::parse_sound(&Source { name: "a".into(), text }).unwrap().is_empty());
    }
    for table in Table::ALL {
        let own = Vec::from_iter(table.keys().into_iter().skip(3)).join("`, `");
        assert!(page().contains(&format!("| `[[{}]]` | `{own}` |", table.name())), "{own}");
    }
}

#[test]
fn the_sessions_and_commands_do_what_the_page_shows() {
    let mut project = Project::new("monitor").test("nvml", SUITE);
    for (session, driver) in blocks("console").iter().zip(["540.4.0", "580.65.06"]) {
        let orin = Scenario::of([Gpu::model("Orin", (8, 7), 15657, 16)]);
        project = project.on(&Scenario { driver_version: driver.into(), ..orin });
        for step in session.split("$ gpugate ").skip(1) {
            let (line, shown) = step.split_once('\n').unwrap();
            match line.split_once("# ") {
                Some((line, "green")) => _ = gpugate(&project, line).exited(0),
                Some((line, _)) => _ = gpugate(&project, line).exited(100),
                None => assert_eq!(gpugate(&project, line).exited(0).stdout, shown),
            }
        }
    }
    for line in blocks("sh").concat().lines() {
        gpugate(&project, line.strip_prefix("gpugate ").unwrap()).exited(0);
    }
}
