//! `check`, `list` and the tests that are gone, on a crate that is really built.

use gpugate_testkit::{Project, Ran};

use super::{GPUGATE, LIST, Sandbox, gpugate, machine};

const SUITE: &str = r#"use gpugate::gpu_test;
gpugate::main!();

#[gpugate::fact]
fn green_contexts() -> bool { true }

#[gpu_test(requires = "gpu.sm >= 8.0", xfail(when = "tegra", bug = "FIXTURE-7"))]
fn marked() {}

mod memory {
    #[gpugate::gpu_test]
    fn copies() {}
    #[cfg(feature = "extra")]
    #[gpugate::gpu_test]
    fn gated() {}
}
"#;

const FAULTY: &str = r#"[[skip]]
tests = ["memory::copeis", "copies", "memory", "memroy::*", "nothing_like_it", "memory::gated"]
reason = "stale names"

[[skip]]
tests = "tests::plain"
binary = "gpu"
reason = "a wrong binary"

[[skip]]
tests = "tests::plain"
binary = "list-check::gpu"
reason = "a test of another binary"

[[xfail]]
tests = "memory::copies"
bug = "TODO"

[[xfail]]
tests = ["marked", "memory::*", "memory::copies"]
when = "tegra"
bug = "FIXTURE-7"
review_by = 2020-02-29

[[require]]
tests = "memory::copies"
requires = "custom.green_contexts && custom.green_context"

[[require]]
tests = "tests::plain"
requires = "custom.green_contexts"

[[flaky]]
tests = "tests::plain"
when = "cuda && os in [linux, windows]"
bug = "nvbug 6952048"
"#;

const AGAIN: &str = "[[flaky]]\nbug = 'NVBUG-6952048'\nreason = 'in other words'\n\
                     when = 'os in [windows,linux]&&cuda'\ntests = ['marked', 'tests::plain']\n";

#[test]
fn a_built_suite_is_checked_listed_and_pruned() {
    let project = Project::new("list-check")
        .test("gpu", SUITE)
        .manifest("\n[features]\nextra = []\n")
        .file("src/lib.rs", "#[cfg(test)]\nmod tests {\n    #[test]\n    fn plain() {}\n}\n")
        .file(LIST, FAULTY)
        .file("skiplists/more.toml", AGAIN);
    let save = |suite| {
        let mut lane = serde_json::json!(machine("t4"));
        lane["suite"] =
            serde_json::json!({ "tests": { "list-check::gpu": suite }, "body_skips": {} });
        project.write("ci/machines/t4.json", &lane.to_string());
    };
    save(&["memory::gated"][..]);
    insta::assert_snapshot!("check", gpugate(&project, "skiplist check").exited(1).stdout);
    gpugate(&project, "skiplist check --no-build").says("Not checked").never_says("names no test");

    let kept =
        "[[skip]]\ntests = ['memory::gated', 'tests::plain']\nwhen = 'cuda'\nbug = 'FIXTURE-7'\n";
    project.write(LIST, &kept.replace("['", "['gone', 'old::copies', '"));
    project.write("skiplists/more.toml", "");
    gpugate(&project, "skiplist prune --accept --lib").says("Nothing can be pruned");
    save(&["gone"]);
    gpugate(&project, "skiplist prune").says("`gone` stays: it seems gone from the source");
    save(&[]);
    gpugate(&project, "skiplist prune --accept").says("`memory::gated` stays: it is in the source");
    assert_eq!(project.read(LIST), kept);
    gpugate(&project, "skiplist check").exited(1).says("`memory::gated` names no test");
    save(&["memory::gated"]);
    gpugate(&project, "skiplist check").exited(0).says("1 entry in 2 lists: 0 errors, 0 warnings");

    let views = [
        "--bug fixture-7",
        "--by test --tests marked",
        "--by machine --machine orin --machine t4",
        "--bug FIXTURE-8",
    ];
    let shown = views.map(|view| {
        format!(
            "$ {view}\n{}",
            gpugate(&project, &format!("skiplist list {view}")).exited(0).stdout
        )
    });
    insta::assert_snapshot!("list", shown.join("\n"));
    project.write("skiplists/more.toml", "[[skip]]\ntests = 'gone'\nreason = 'r'\n");
    let unbuilt = gpugate(&project, "skiplist prune --accept --features none");
    unbuilt.exited(0).says("going on without this checkout's tests").says("Nothing can be pruned");
    gpugate(&project, "skiplist check --features none").exited(2).says("--no-build");
    let removed = gpugate(&project, "skiplist remove --bug FIXTURE-7");
    removed.exited(0).says("tests/gpu.rs:7: remove this xfail for FIXTURE-7 by hand (marked)");
    assert_eq!(project.read(LIST), "");
}

#[test]
fn findings_are_placed_for_github_and_in_json() {
    let sandbox = Sandbox::new("");
    sandbox.write("skiplists/a,b.toml", "\u{feff}[[skip]] # é\r\n\"5%\\n::x\" = 1\r\n");
    let mut check = sandbox.command(GPUGATE);
    check.env("GITHUB_ACTIONS", "true").env("GITHUB_WORKSPACE", sandbox.root().parent().unwrap());
    let ran = Ran::new(&check.args(["skiplist", "check"]).output().unwrap(), Vec::new());
    let commands = ran.exited(1).stdout.lines().filter(|line| line.trim_start().starts_with("::"));
    let expected = format!(
        "::error file={}/skiplists/a%2Cb.toml,line=2,col=1,endColumn=10::unknown key `5%25\\n::x`: \
         expected one of: tests, binary, review_by, when, reason, bug",
        sandbox.root().file_name().unwrap().display()
    );
    assert_eq!(Vec::from_iter(commands), [expected]);

    sandbox.write("skiplists/a,b.toml", "\u{feff}[[skip");
    let found: serde_json::Value = sandbox.skiplist("check --json").json();
    assert_eq!((&found[0]["line"], &found[0]["column"]), (&1.into(), &7.into()));
    sandbox.skiplist("check").exited(1).says("skiplists/a,b.toml:1:7");
}

#[test]
fn a_fault_that_thousands_of_entries_have_is_said_once() {
    let entry = |index| {
        format!(
            "[[xfail]]\ntests = 't{index}'\nbug = 'TODO'\n[[skip]]\ntests = 'a'\nk{index} = 1\n"
        )
    };
    let sandbox = Sandbox::new(&(String::from_iter((0..2000).map(entry)) + "[[skpi]]\n"));
    let ran = sandbox.skiplist("check");
    ran.exited(1)
        .says("There are 1999 more like this: skiplists/gpu.toml:9, ")
        .says("There are 1990 more like this")
        .says("unknown table `skpi`")
        .says("4001 errors");
    assert_eq!(ran.stdout.matches("is a placeholder").count(), 1, "{ran}");
    assert!(ran.stdout.lines().count() < 100, "{ran}");
    assert_eq!(sandbox.skiplist("check --json").json::<Vec<serde_json::Value>>().len(), 4001);
}
