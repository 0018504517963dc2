//! Runs the examples of `docs/skiplists.md`.

use gpugate_engine::{TextFile, lists};
use gpugate_rules::Table;
use gpugate_testkit::{Gpu, Page, Project, Scenario};

use super::gpugate;

const SUITE: &str = r#"gpugate::main!();

#[gpugate::gpu_test]
fn field_values_are_populated() {
    assert!(gpugate::holds!("driver.version >= 580.0"), "field 17 was never written");
}
"#;

const PAGE: &str = "docs/skiplists.md";

#[test]
fn the_lists_load_and_the_table_has_every_key() {
    let page = Page::read(PAGE);
    for text in page.blocks("toml") {
        assert!(!lists::parse_sound(&TextFile { name: "a".into(), text }).unwrap().is_empty());
    }
    for table in Table::ALL {
        let own = Vec::from_iter(table.keys().into_iter().skip(3)).join("`, `");
        assert!(page.text.contains(&format!("| `[[{}]]` | `{own}` |", table.name())), "{own}");
    }
}

#[test]
fn the_sessions_and_commands_do_what_the_page_shows() {
    let page = Page::read(PAGE);
    let mut project = Project::new("monitor").test("nvml", SUITE);
    for (session, driver) in page.blocks("console").iter().zip(["540.4.0", "580.65.06"]) {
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
    for line in page.blocks("sh").concat().lines() {
        gpugate(&project, line.strip_prefix("gpugate ").unwrap()).exited(0);
    }
}
