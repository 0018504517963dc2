//! A body that starts its own test binary.

use gpugate_testkit::{Project, Runner, Scenario};

use crate::expect::Expect::Ignored;
use crate::expect::check;

const SOURCE: &str = r#"
gpugate::main!();

#[gpugate::fact]
fn works(_: gpugate::Gpu) -> bool { true }

#[gpugate::gpu_test(exclusive, timeout = "20s")]
fn parent() {
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--exact", "child", "--ignored"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(String::from_utf8_lossy(&output.stdout).matches("the child ran").count(), 1);
}

#[gpugate::gpu_test(requires = "custom.works")]
#[ignore]
fn child() { println!("the child ran") }
"#;

#[test]
fn a_child_reads_its_facts_under_its_parents_lease() {
    let project = Project::new("nested_facts").test("gpu", SOURCE).on(&Scenario::h100());
    for runner in Runner::BOTH {
        check(&project.run(runner, &[]), runner, 2, &[("child", Ignored, "")]);
    }
}

#[test]
fn a_child_runs_once_for_each_copy_of_its_parent() {
    let source = SOURCE.replace("exclusive, ", "");
    let project = Project::new("nested_copies").test("gpu", &source).on(&Scenario::h100());
    let project = project.env("GPUGATE_THREADS_PER_TEST", "2").env("GPUGATE_ITERATIONS", "2");
    check(&project.run(Runner::Nextest, &[]), Runner::Nextest, 2, &[("child", Ignored, "")]);
}
