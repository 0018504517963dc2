//! Follows the README's "In your crate", in a crate that already has tests.

use gpugate_rules::Verdict;
use gpugate_testkit::{Page, Project, Runner, Scenario, Status};

use crate::cli::shell;

const TESTS: &str = r#"
#[cfg(test)]
mod device {
    #[test]
    fn opens() {}
    #[test]
    fn field_values_are_populated() {
        assert!(std::env::var_os("ON_ORIN").is_none(), "the field was never written");
    }
    mod blackwell {
        #[test]
        fn multiplies() {}
    }
}
"#;

#[test]
fn a_new_user_gets_a_test_a_skip_an_xfail_and_a_lane() {
    let readme = Page::read("README.md").text;
    let section = readme.split("\n## ").find(|section| section.starts_with("In your crate"));
    let section = Page { text: section.unwrap().to_owned() };
    let [install, set_up, lanes] = section.blocks("sh").try_into().unwrap();
    assert_eq!(install, "cargo install --locked --path harness/cli\n");

    let project = Project::new("readme").on(&Scenario::h100());
    let follow = |project: &Project, script: &str| project.output(&mut shell(project, script));
    // cargo would make a crate that it finds inside this workspace a member, so it is moved here.
    let elsewhere = project.runtime().display();
    let new =
        format!("cargo new --lib --vcs none {elsewhere}/readme; cp -r {elsewhere}/readme/* .");
    follow(&project, &new).exited(0);
    let apart = "[workspace]\n[profile.dev]\ndebug = false\n";
    project.write("Cargo.toml", &(project.read("Cargo.toml") + apart));
    project.write("src/lib.rs", &(project.read("src/lib.rs") + TESTS));
    project.write("skiplists/gpu.toml", &section.examples("skiplists/gpu.toml")[0]);
    let first = follow(&project, &set_up).exited(0).results();
    assert_eq!(first["device::opens"].judgement.verdict, Verdict::Pass);
    assert!(first["device::opens"].measured.worker.is_some());

    for runner in Runner::BOTH {
        let statuses = project.run(runner, &[]).exited(0).never_says("warning").statuses();
        assert_eq!(statuses["device::opens"], Status::Pass);
        assert_eq!(statuses["device::blackwell::multiplies"], Status::Skip);
    }
    let held = follow(&project, &lanes);
    held.exited(0).says("gpu.sm is 9.0").says("Green: 3 passed, 1 skipped on h100");
    assert!(project.read("report.html").contains("multiplies"));

    let in_ci = lanes.lines().find(|line| line.ends_with("# in CI")).unwrap();
    let hidden = follow(&project, &format!("CUDA_VISIBLE_DEVICES= {in_ci}"));
    hidden.exited(100).says("cuda is true in the lane").says("Red: ");

    let project = project.on(&Scenario::orin()).env("ON_ORIN", "1");
    let on_orin = follow(&project, &set_up);
    let results = on_orin.exited(0).says("nvbug 6952048").results();
    assert_eq!(results["device::field_values_are_populated"].judgement.verdict, Verdict::Xfail);
}
