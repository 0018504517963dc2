//! Custom harnesses, doctests and examples.

use std::collections::BTreeMap;

use gpugate_rules::{Record, Verdict};
use gpugate_testkit::{Project, Ran, Runner, Scenario, Status};

use crate::cli::{GPUGATE, command, gpugate, path_without_nextest};

const LIST: &str = "skiplists/gpu.toml";
const CHECK: &str =
    r#"assert!(std::env::var_os("FIXED").is_some(), "the sum of the rows is wrong")"#;

fn verdicts(ran: &Ran) -> BTreeMap<String, Verdict> {
    ran.results().into_iter().map(|(name, result)| (name, result.judgement.verdict)).collect()
}

/// Takes a suite through a skip, `update`, an xfail, a lane and `prune`. It has one test that fails
/// until `FIXED` is set, and one that passes and that `needs_gpu`, the keys of an entry, names.
fn goes_through_every_step(project: Project, options: &str, needs_gpu: &str) {
    let required = format!("[[require]]\n{needs_gpu}\ngpus = 1\n");
    let project = project.file(LIST, &required).on(&Scenario::h100());
    let run = |project: &Project, more: &str| gpugate(project, &format!("run {options} {more}"));
    run(&project, "").exited(100).says("1 failed, 1 passed").says("the sum of the rows is wrong");
    gpugate(&project, "skiplist update --bug FIXTURE-1 --accept").exited(0).says("sum of the rows");
    let first = run(&project, "--save-lane h100");
    first.exited(0).says("1 failed as expected, 1 passed");
    let has_device = |record: &Record| matches!(record, Record::Result(it) if it.devices == [0]);
    assert_eq!(first.records().into_iter().filter(has_device).count(), 1);

    let mut without_nextest = command(&project, &format!("run {options} --lane h100"));
    let without_nextest = project.output(without_nextest.env("PATH", path_without_nextest()));
    without_nextest.exited(0).says("1 failed as expected, 1 passed");
    gpugate(&project, &format!("plan {options} --deny-uncovered")).exited(0).says("2 tests");
    gpugate(&project, "skiplist check").exited(0);
    gpugate(&project, "skiplist prune --accept").exited(0).says("Nothing can be pruned");

    let project = project.env("FIXED", "1");
    run(&project, "--lane h100").exited(100).says("unexpected");
    gpugate(&project, "skiplist prune --accept").exited(0);
    assert!(!project.read(LIST).contains("xfail") && project.read(LIST).contains(&required));

    let project = project.on(&Scenario::no_gpu());
    run(&project, "").exited(0).says("needs a GPU").says("1 skipped");
    assert_ne!(run(&project, "--lane h100").says("Red").code, Some(0));
    let mut expecting = command(&project, &format!("run {options}"));
    assert_ne!(project.output(expecting.env("GPUGATE_EXPECT", "cuda")).says("Red").code, Some(0));
    std::fs::remove_dir_all(project.path("ci")).unwrap();
    gpugate(&project, "skiplist check").exited(0);
    gpugate(&project, "skiplist prune --accept").exited(0).says("Nothing can be pruned");
}

fn mimic(name: &str, trials: &str) -> Project {
    let source = format!(
        "use libtest_mimic::*;
         fn main() {{ run(&Arguments::from_args(), vec![{trials}]).exit() }}"
    );
    Project::bare(name).manifest("libtest-mimic = '0.8'\n").test("suite", &source)
}

#[test]
fn a_libtest_mimic_suite_is_gated() {
    let trials = format!(
        r#"Trial::test("a/b {{x: 1}} it's \"odd\"", || {{ {CHECK}; Ok(()) }}),
           Trial::test("on a device", || Ok(())).with_kind("gpu")"#
    );
    goes_through_every_step(mimic("kinds-mimic", &trials), "", "tests = '[gpu] *'");
}

#[test]
fn a_datatest_suite_is_gated() {
    let source = format!(
        r#"fn check(_: &std::path::Path, text: String) -> datatest_stable::Result<()> {{
            if text == "wrong" {{ {CHECK} }}
            Ok(())
        }}
        datatest_stable::harness! {{ {{ test = check, root = "data" }} }}"#
    );
    let project = Project::bare("kinds-datatest")
        .manifest("datatest-stable = '0.3'\n")
        .test("suite", &source)
        .file("data/my sums.txt", "wrong")
        .file("data/gpu/copy.txt", "right");
    goes_through_every_step(project, "", "tests = 'check::gpu/*'");
}

#[test]
fn doctests_are_gated() {
    let source = format!(
        "/// ```\n/// {CHECK}\n/// ```\npub fn sum() {{}}\n\
         /// ```\n/// kinds_doc::open();\n/// ```\npub fn open() {{}}"
    );
    let project = Project::bare("kinds-doc").file("src/lib.rs", &source);
    goes_through_every_step(project, "--doc", "tests = 'src/lib.rs - open (doctest 1)'");
}

#[test]
fn examples_are_gated() {
    let project = Project::bare("kinds-examples")
        .file("examples/sum.rs", &format!("fn main() {{ {CHECK} }}"))
        .file("examples/open.rs", "fn main() { assert_eq!(std::env::args().count(), 1) }");
    goes_through_every_step(project, "--examples", "binary = '*::example/open'\ntests = 'main'");
}

#[test]
fn a_custom_harness_passes_only_a_test_that_it_ran() {
    let trials = r#"
        Trial::test("quits", || std::process::exit(0)),
        Trial::test("errs", || Err("no such kernel".into())),
        Trial::test("revived", || Err("it ran".into())).with_ignored_flag(true),
        Trial::ignorable_test("gives up", || Ok(Completion::ignored_with("no sample"))),
        Trial::test(if std::env::args().any(|it| it == "--list") { "renamed" } else { "other" }, || Ok(()))"#;
    let list = "require = [{ tests = 'revived', requires = 'os == linux', run_ignored = true }]
        xfail = [{ tests = 'errs', bug = 'FIXTURE-1', matches = 'no such kernel' }]";
    let project = mimic("kinds-mimic-false", trials).file(LIST, list);
    project.set_runner(&[GPUGATE, "wrap"]);
    for runner in Runner::BOTH {
        let results = project.run(runner, &[]).results();
        for (name, verdict, text) in [
            ("quits", Verdict::Fail, "exited with status 0 in its body"),
            ("errs", Verdict::Xfail, "no such kernel"),
            ("revived", Verdict::Fail, "it ran"),
            ("gives up", Verdict::Skip, "no sample"),
            ("renamed", Verdict::Fail, "did not run this test"),
        ] {
            let judgement = &results[name].judgement;
            assert!(
                judgement.verdict == verdict && judgement.message().contains(text),
                "{judgement:?}"
            );
        }
    }
}

#[test]
fn a_binary_that_cannot_list_without_a_gpu_is_skipped_whole() {
    let trials = r#"{ std::env::var("HAS_GPU").expect("no device to enumerate");
        Trial::test("adds", || Ok(())) }"#;
    let project = mimic("kinds-unlisted", trials).file("tests/other.rs", "#[test] fn other() {}");
    for arguments in ["run", "run other", "plan"] {
        gpugate(&project, arguments).exited(2).says("no device to enumerate").says("skip it whole");
    }
    let list = "require = [{ binary = 'kinds-unlisted::suite', tests = '*', gpus = 1 }]
        mark = [{ tests = 'adds', timeout = '1m' }]";
    let project = project.file(LIST, list);
    for path in [std::env::var_os("PATH").unwrap(), path_without_nextest()] {
        let ran = project.output(command(&project, "run").env("PATH", path));
        ran.exited(0).says("needs a GPU").says("1 passed, 1 skipped");
    }
    gpugate(&project, "skiplist check").exited(0);
    gpugate(&project, "skiplist prune --accept").exited(0).says("cannot be listed here");
    assert_eq!(project.read(LIST), list);

    let project = project.on(&Scenario::h100());
    gpugate(&project, "run other").exited(104).says("no device to enumerate");
    let mut saving = command(&project, "run --save-lane h100");
    project.output(saving.env("HAS_GPU", "1")).exited(0).says("Green: 2 passed");

    let (lane, project) = (project.read("ci/machines/h100.json"), project.on(&Scenario::no_gpu()));
    gpugate(&project, "plan --deny-uncovered").exited(0).says("does not list its tests here");
    gpugate(&project, "plan --update-lane h100").exited(0);
    assert_eq!(project.read("ci/machines/h100.json"), lane);
}

#[test]
fn a_binary_that_cannot_be_gated_is_named_and_keeps_its_entries() {
    let list = "[[skip]]\nbinary = 'kinds-ungated::own'\ntests = 'part_*'\nreason = 'it hangs'\n";
    let project = Project::bare("kinds-ungated")
        .test("own", "fn main() { std::fs::write(\"started\", \"\").unwrap() }")
        .file("tests/other.rs", "#[test] fn other() {}")
        .file(LIST, list);
    gpugate(&project, "plan").exited(0);
    gpugate(&project, "skiplist check").exited(0);
    gpugate(&project, "skiplist prune --accept").exited(0).says("cannot be listed here");
    assert_eq!((&*project.read(LIST), project.path("started").exists()), (list, false));
    for path in [std::env::var_os("PATH").unwrap(), path_without_nextest()] {
        let ran = project.output(command(&project, "run").env("PATH", path));
        ran.exited(0).says("kinds-ungated::own is not gated");
    }
}

#[test]
fn doctests_run_only_on_request_and_as_rustdoc_judges_them() {
    let blocks = [
        ("", "println!(\"said by {}\", env!(\"CARGO_PKG_NAME\"));", Verdict::Pass),
        ("should_panic", "panic!()", Verdict::Pass),
        ("should_panic", "", Verdict::Fail),
        ("no_run", "panic!()", Verdict::Pass),
        ("no_run", "no_such_function()", Verdict::Fail),
        ("compile_fail", "no_such_function()", Verdict::Pass),
        ("compile_fail", "", Verdict::Fail),
        (
            "",
            "assert!(std::fs::exists(\"src\").unwrap() && cfg!(feature = \"extra\"))",
            Verdict::Pass,
        ),
    ];
    let block = |(mark, code, _): &(&str, &str, _)| format!("//! ```{mark}\n//! {code}\n//! ```\n");
    let source = blocks.iter().map(block).collect::<String>()
        + &block(&("ignore", "panic!()", Verdict::Skip))
        + "#[test] fn unit() {}";
    let project = Project::bare("kinds-doc-marks").manifest("[features]\nextra = []\n");
    let project = project.file("src/lib.rs", &source);
    for path in [std::env::var_os("PATH").unwrap(), path_without_nextest()] {
        let ran = project.output(command(&project, "run").env("PATH", path));
        ran.exited(0).says("doctests of kinds-doc-marks were left out").never_says("src/lib.rs - ");
    }
    let ran = gpugate(&project, "run --doc --features extra -- --success-output=immediate");
    ran.exited(100).says("said by kinds-doc-marks").says("1 ignored").never_says("left out");
    for (index, (mark, code, verdict)) in blocks.into_iter().enumerate() {
        let name = format!("src/lib.rs - (doctest {})", index + 1);
        assert_eq!(verdicts(&ran)[&name], verdict, "{mark} {code}\n{ran}");
    }
    gpugate(&project, "run --doc 'doctest 2'").exited(0).says("Green: 1 passed");
}

#[test]
fn an_example_that_cargo_tests_is_gated_under_any_runner() {
    let list = "[[xfail]]\ntests = 'main'\nbug = 'FIXTURE-1'\nmatches = 'row 3 differs'";
    let project = Project::bare("kinds-example-target")
        .manifest("[[example]]\nname = 'sum'\ntest = true\nharness = false\n")
        .file("examples/sum.rs", "fn main() { println!(\"row 3 differs\"); std::process::exit(3) }")
        .file(LIST, list);
    gpugate(&project, "run --example sum").exited(0).says("1 failed as expected");
    project.set_runner(&[GPUGATE, "wrap"]);
    for runner in Runner::BOTH {
        assert_eq!(project.run(runner, &[]).exited(0).statuses()["main"], Status::Pass);
    }
    project.output(project.command(env!("CARGO")).args(["run", "--example", "sum"])).exited(3);
}

#[test]
fn skip_messages_and_time_limits_hold_for_every_kind() {
    let (says, hangs) = ("println!(\"no tensor cores\")", "loop { std::thread::park() }");
    let trials = format!(
        "Trial::test(\"says\", || {{ {says}; Ok(()) }}), Trial::test(\"hangs\", || {hangs})"
    );
    let doc = |code, name| format!("/// ```\n/// {code}\n/// ```\npub fn {name}() {{}}\n");
    let list = "mark = [{ tests = '*', skip_message = 'no tensor cores' },
            { tests = '*hangs*', timeout = '100ms' }, { binary = '*/hangs', tests = '*', timeout = '100ms' }]
        xfail = [{ tests = '*', bug = 'FIXTURE-1', outcome = 'timeout' }]";
    let project = mimic("kinds-markers", &trials)
        .file("src/lib.rs", &(doc(says, "says") + &doc(hangs, "hangs")))
        .file("examples/says.rs", &format!("fn main() {{ {says} }}"))
        .file("examples/hangs.rs", &format!("fn main() {{ {hangs} }}"))
        .file(LIST, list);
    gpugate(&project, "run --doc --examples")
        .exited(0)
        .says("3 failed as expected")
        .says("3 skipped");
}
