//! A body that starts its own test binary.

use gpugate_rules::Verdict;
use gpugate_testkit::{Project, Runner, Scenario};

use crate::expect::Expect::Ignored;
use crate::expect::{Expect, XFAILS, check};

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

const STARTS_ITSELF: &str = r#"
gpugate::main!();

fn in_a_child(body: fn()) {
    if std::env::var_os("IS_CHILD").is_some() {
        return body();
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap()]).env("IS_CHILD", "1");
    assert!(child.status().unwrap().success(), "the child failed");
}

#[gpugate::gpu_test]
fn passes() { in_a_child(|| ()) }

#[gpugate::gpu_test(xfail(bug = "FIXTURE-1"))]
fn fails() { in_a_child(|| panic!()) }

#[gpugate::gpu_test(flaky(bug = "FIXTURE-2"))]
fn fails_once() { in_a_child(|| assert!(std::fs::File::create_new("tried").is_err())) }

#[gpugate::gpu_test(skip(bug = "FIXTURE-3"))]
fn rechecked() { in_a_child(|| panic!()) }
"#;

#[test]
fn excuses_and_guards_are_for_the_parent_alone() {
    let project = Project::new("nested_excuses").test("gpu", STARTS_ITSELF);
    let project = project.on(&Scenario::unequal_pair());
    let project = project.env("GPUGATE_EXPECT", "gpu.count == 2").env("GPUGATE_RECHECK", "1");
    let table = [
        ("fails", XFAILS, "the child failed"),
        ("fails_once", Expect::Gets(Verdict::Flaky), "the child failed"),
        ("rechecked", Expect::Gets(Verdict::Skip), "still needed"),
    ];
    check(&project.run(Runner::Nextest, &[]), Runner::Nextest, 4, &table);
}
