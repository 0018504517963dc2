//! The manual's examples compile and pass.

use gpugate_capabilities::Condition;
use gpugate_testkit::{Project, Runner, Scenario, Status};

const WRITING: &str = include_str!("../../../../docs/writing-tests.md");
const CONDITIONS: &str = include_str!("../../../../docs/conditions.md");

/// The page's code blocks in this language, joined.
fn blocks(page: &str, language: &str) -> String {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)).collect()
}

#[test]
fn the_examples_run() {
    let mut source = blocks(WRITING, "rust");
    for (index, condition) in blocks(CONDITIONS, "text").trim().lines().enumerate() {
        assert_eq!(condition.parse::<Condition>().unwrap().to_string(), condition);
        source += &format!(
            "#[gpu_test(requires = \"custom.shares_pools || {condition}\")] fn c{index}() {{}}\n"
        );
    }
    let project = Project::new("manual_examples").test("gpu", &source).on(&Scenario::h100());
    let project = project.file(".config/gpugate.toml", &blocks(CONDITIONS, "toml"));
    let statuses = project.run(Runner::Nextest, &[]).exited(0).never_says("warning").statuses();
    assert_eq!(statuses.into_values().collect::<Vec<_>>(), [Status::Pass; 12]);
}
