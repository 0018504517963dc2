//! The manual's examples compile and pass.

use gpugate_capabilities::Condition;
use gpugate_testkit::{Page, Project, Runner, Scenario, Status};

#[test]
fn the_examples_run() {
    let conditions = Page::read("docs/conditions.md");
    let mut source = Page::read("docs/writing-tests.md").blocks("rust").concat();
    for (index, condition) in conditions.blocks("text").concat().trim().lines().enumerate() {
        assert_eq!(condition.parse::<Condition>().unwrap().to_string(), condition);
        source += &format!(
            "#[gpu_test(requires = \"custom.shares_pools || {condition}\")] fn c{index}() {{}}\n"
        );
    }
    let project = Project::new("manual_examples").test("gpu", &source).on(&Scenario::h100());
    let project = project.file(".config/gpugate.toml", &conditions.blocks("toml").concat());
    let statuses = project.run(Runner::Nextest, &[]).exited(0).never_says("warning").statuses();
    assert_eq!(statuses.into_values().collect::<Vec<_>>(), [Status::Pass; 12]);
}
