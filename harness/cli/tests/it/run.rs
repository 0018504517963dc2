//! `gpugate run`: exit codes, seals, options, and running without nextest or without cargo.

use std::collections::BTreeSet;
use std::process::Stdio;
use std::time::Duration;

use gpugate_rules::{Record, SealRecord, Verdict};
use gpugate_testkit::{Project, Ran, Runner, Scenario};

use crate::cli::{command, gpugate, path_without_nextest};

const SUITE: &str = r#"
use std::io::Write;
use gpugate::gpu_test;
gpugate::main!();

fn is_set(name: &str) -> bool { std::env::var_os(name).is_some() }

#[gpu_test]
fn counts() {
    let file = std::fs::File::options().create(true).append(true).open("count");
    file.unwrap().write_all(b".").unwrap();
}

#[gpu_test(exclusive)]
fn alone() { assert!(!is_set("FAIL"), "wrong sum") }

#[gpu_test(requires = "gpu.sm >= 12.0")]
fn newer() {}

#[gpu_test]
#[ignore]
fn slow() {}

#[gpu_test(skip(reason = "hung once"))]
fn healed() {}

#[gpu_test(skip(reason = "is broken"), timeout = "30s")]
fn still_broken() { std::process::abort() }

#[gpu_test]
fn waits() {
    if is_set("WAIT") {
        std::fs::write("waiting", "").unwrap();
        std::thread::sleep(std::time::Duration::from_secs(100));
    }
}
"#;

fn project(name: &str) -> Project {
    Project::new(name).test("gpu", SUITE).on(&Scenario::h100())
}

pub fn seal(ran: &Ran) -> SealRecord {
    let records = ran.records();
    assert_eq!(ran.record_files.len(), 1, "{ran}");
    // The result of a test that was cut off may come after the seal.
    match (records.first(), records.iter().rfind(|record| !matches!(record, Record::Result(_)))) {
        (Some(Record::Start(_)), Some(Record::Seal(seal))) => {
            assert_eq!(Some(seal.exit), ran.code);
            seal.clone()
        }
        _ => panic!("the records are not sealed:\n{ran}"),
    }
}

fn selected(ran: &Ran) -> Vec<String> {
    seal(ran).selected.unwrap().into_values().flatten().collect()
}

#[test]
fn a_run_is_sealed_with_its_selection_and_exit_code() {
    let project = project("run-codes");
    let whole = gpugate(&project, "run");
    whole.exited(0).says("gpu.sm >= 12.0").says("Green: 3 passed, 3 skipped, 1 ignored");
    assert_eq!((selected(&whole).len(), seal(&whole).filtered), (7, false));
    let suites = whole.records().into_iter().filter(|record| matches!(record, Record::Suite(_)));
    assert_eq!(suites.count(), 1, "listing and running share one plan");

    let skipped = gpugate(&project, "run newer");
    assert_eq!(selected(skipped.exited(0).says("Nothing ran: 1 skipped")), ["newer"]);
    assert!(seal(&skipped).filtered);
    assert_eq!(
        selected(
            gpugate(&project, "run -- -E test(alone)&rdeps(run-codes) -j1 --offline").exited(0)
        ),
        ["alone"]
    );
    gpugate(&project, "run no_such_test").exited(4).says("no test was selected");
    gpugate(&project, "run slow").exited(4);
    gpugate(&project, "run no_such_test -- --no-tests=pass").exited(0);
    gpugate(&project, "run newer -- --run-ignored all").exited(100).says("forced to run");

    let failed = project.output(command(&project, "run -- -j1").env("FAIL", "1"));
    failed.exited(100).says("wrong sum").says("Red: 1 failed, 2 passed");
    assert!(seal(&failed).complaints.is_empty());

    let project = project.on(&Scenario::no_gpu());
    gpugate(&project, "run").exited(0).says("needs a GPU").says("Nothing ran");
    let project = project.on(&Scenario::h100().failing("cuInit", 803));
    gpugate(&project, "run").exited(100).says("803");

    project.write("tests/gpu.rs", "this is not Rust");
    let broken = gpugate(&project, "run");
    assert_eq!(seal(broken.exited(101)).complaints, ["cannot build the tests"]);
}

#[test]
fn bad_options_are_refused_before_anything_builds() {
    let project = Project::new("run-usage").test("gpu", "this is not Rust");
    for (arguments, message) in [
        ("--threads-per-test 0", "--threads-per-test"),
        ("--iterations many", "--iterations"),
        ("--sanitizer memchek", "a similar value exists: 'memcheck'"),
        ("--save-lane h100 --sanitizer memcheck", "cannot be used with"),
        ("--lane h100", "unknown lane `h100`"),
        ("--save-lane ../h100", "a lane's name"),
        ("--save-lane h100 counts", "needs a run of every test"),
        ("--save-lane h100 -- --partition hash:1/2", "needs a run of every test"),
        ("--save-lane h100 --test gpu", "needs a run of every test"),
        ("-- --partition hash:3/2", "is not a shard"),
        ("-- --no-run", "cannot pass --no-run on"),
        ("--manifest-path nowhere/Cargo.toml", "there is no file"),
    ] {
        gpugate(&project, &format!("run {arguments}")).exited(2).says(message);
    }
    let mut outside = command(&project, "run");
    project.output(outside.current_dir(project.runtime())).exited(2).says("no Cargo.toml");
    project.write("skiplists/a.toml", "[[skpi]]");
    gpugate(&project, "run").exited(2).says("skiplists/a.toml:1");
}

#[test]
fn a_run_that_stops_early_is_the_last_run_and_is_red() {
    let project = project("run-stopped");
    let after_green = |stop: &dyn Fn() -> Ran, cause: &str| {
        project.write("skiplists/a.toml", "");
        gpugate(&project, "run counts").exited(0);
        let stopped = stop();
        let records = std::fs::read_to_string(&stopped.record_files[0]).unwrap();
        assert!(!records.contains(project.path("").to_str().unwrap()), "{records}");
        gpugate(&project, "report").exited(1).says(cause).says("Red");
        stopped
    };
    let on_bad_list = |run: &dyn Fn() -> Ran| {
        let spoil_and_run = || {
            project.write("skiplists/a.toml", "[[skpi]]");
            run()
        };
        after_green(&spoil_and_run, "skiplists/a.toml:1")
    };
    assert_eq!(seal(&on_bad_list(&|| gpugate(&project, "run"))).exit, 2);
    Runner::BOTH.into_iter().for_each(|runner| drop(on_bad_list(&|| project.run(runner, &[]))));
    after_green(&|| gpugate(&project, "run --lane h100"), "unknown lane `h100` in ci/machines");
    let misspelt = || project.output(command(&project, "run").env("GPUGATE_EXPECT", "cdua"));
    after_green(&misspelt, "did you mean `cuda`");
}

#[test]
fn old_runs_are_deleted_from_the_default_folder_alone() {
    let project = project("run-old");
    let old = |folder: &str, age: u64| format!("{folder}/cargo-{age:016x}.jsonl");
    for folder in ["target/gpugate", "mine"] {
        let files = (1..=60).map(|age| (old(folder, age), age));
        for (file, age) in files.chain([(format!("{folder}/baseline.jsonl"), 99)]) {
            project.write(&file, "");
            let time = std::time::SystemTime::now() - Duration::from_hours(age);
            std::fs::File::open(project.path(&file)).unwrap().set_modified(time).unwrap();
        }
    }
    let count = |folder| project.path(folder).read_dir().unwrap().count();
    for folder in ["mine", "target/gpugate"] {
        project.output(command(&project, "run counts").env("GPUGATE_OUTPUT", folder)).exited(0);
        assert_eq!(count(folder), 62);
    }
    gpugate(&project, "run counts").exited(0);
    project.run(Runner::Nextest, &["counts"]).exited(0);
    project.run(Runner::CargoTest, &["counts"]).exited(0);
    let exists = |file: &str| project.path(file).exists();
    assert!(exists(&old("target/gpugate", 46)) && !exists(&old("target/gpugate", 47)));
    assert!(exists("target/gpugate/baseline.jsonl"));
    assert_eq!((count("target/gpugate"), count("mine")), (51, 62));
}

#[test]
fn a_stress_run_that_stressed_nothing_is_red() {
    let source = "gpugate::main!(); #[gpugate::gpu_test(thread_unsafe)] fn alone() {}
        #[gpugate::gpu_test] fn shared() {}";
    let project = Project::new("run-stress").test("gpu", source).on(&Scenario::h100());
    let project = project.file("src/lib.rs", "#[test] fn plain() {}");
    gpugate(&project, "run --threads-per-test 8").exited(0);
    gpugate(&project, "run --threads-per-test 8 alone plain").exited(1).says("had no effect");
    gpugate(&project, "run --iterations 3 --lib").exited(1).says("--iterations had no effect");
    let project = project.env("GPUGATE_THREADS_PER_TEST", "8");
    gpugate(&project, "run plain").exited(1).says("had no effect");
    gpugate(&project, "run plain --threads-per-test 1").exited(0);
}

#[test]
fn options_reach_the_tests_from_any_folder() {
    let project = project("run-options");
    let mut below = command(&project, "run --threads-per-test 3 --iterations 2 counts");
    assert_eq!(
        selected(project.output(below.current_dir(project.path("tests"))).exited(0)).len(),
        1
    );
    assert_eq!(project.read("count").len(), 6);

    let mut elsewhere = command(&project, "run --recheck --manifest-path");
    elsewhere.arg(project.path("Cargo.toml")).current_dir(project.path(".."));
    elsewhere.env("CARGO_BUILD_TARGET_DIR", project.path("../.build"));
    let rechecked = project.output(&mut elsewhere);
    let results = rechecked.exited(0).says("Passed in spite of a skip").results();
    assert_eq!(results["healed"].judgement.verdict, Verdict::SkipNotNeeded);
    assert_eq!(results["still_broken"].judgement.verdict, Verdict::Skip);
    assert!(!results.contains_key("newer"), "a `requires` is never lifted");
}

#[test]
fn a_green_exit_from_nextest_is_not_taken_on_trust() {
    let project = project("run-trust");
    let swallow = "[ \"$2\" = --list ] && exec \"$@\"\n[ -n \"$FAIL\" ] && \"$@\"\nexit 0\n";
    project.write("swallow.sh", swallow);
    project.set_runner(&["sh", "swallow.sh"]);
    gpugate(&project, "run").exited(1).says("3 with no result");
    project.output(command(&project, "run").env("FAIL", "1")).exited(1).says("Red: 1 failed");
}

#[test]
fn an_interrupted_run_is_sealed_and_leaves_no_worker() {
    let project = project("run-interrupted");
    for signal in ["-TERM", "-INT"] {
        std::fs::remove_file(project.path("waiting")).ok();
        let before = project.record_files();
        let mut run = command(&project, "run waits");
        let run = run.env("WAIT", "1").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut run = run.unwrap();
        while !project.path("waiting").exists() {
            assert_eq!(run.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(50));
        }
        let kill = format!("kill {signal} {}", run.id());
        project.output(project.command("sh").args(["-c", &kill])).exited(0);
        let output = run.wait_with_output().unwrap();
        let mut files = project.record_files();
        files.retain(|file| !before.contains(file));
        let ran = Ran::new(&output, files);
        ran.exited(if signal == "-INT" { 130 } else { 143 }).says("Red");
        assert_eq!(seal(&ran).complaints, ["the run was interrupted"]);
    }
    let has_ended = |_| {
        std::thread::sleep(Duration::from_millis(50));
        project.fake().live_contexts().is_empty()
    };
    assert!((0..600).any(has_ended));
}

#[test]
fn cargo_test_stands_in_for_nextest() {
    let project = project("run-cargo").env("PATH", path_without_nextest());
    let whole = gpugate(&project, "run");
    whole.exited(0).says("under `cargo test`").says("Green: 3 passed, 3 skipped, 1 ignored");
    assert_eq!(selected(gpugate(&project, "run alone counts -- -j 1").exited(0)).len(), 2);
    gpugate(&project, "run newer").exited(0).says("1 skipped");
    gpugate(&project, "run no_such_test").exited(4);
    project.output(command(&project, "run").env("FAIL", "1")).exited(101).says("1 failed");
    gpugate(&project, "run -- --partition hash:1/2").exited(2).says("needs nextest");
}

#[test]
fn an_archive_runs_in_shards_with_no_cargo() {
    let plain = "#[test] fn plain() {}\n#[test] fn plain_on_tegra() { panic!() }";
    let list = "[[require]]\ntests = ['plain_on_tegra']\nrequires = 'tegra'\n";
    let built = project("run-archive").file("src/lib.rs", plain);
    let runner = Project::new("run-archive-runner").file("skiplists/a.toml", list);
    let runner = runner.on(&Scenario::h100());
    let mut archive = built.command(env!("CARGO"));
    archive.args(["nextest", "archive", "--archive-file"]).arg(runner.path("tests.tar.zst"));
    built.output(&mut archive).exited(0);
    let path = std::env::var_os("PATH").unwrap();
    let mut nextest = std::env::split_paths(&path).map(|folder| folder.join("cargo-nextest"));
    std::os::unix::fs::symlink(nextest.find(|f| f.exists()).unwrap(), runner.path("cargo-nextest"))
        .unwrap();
    let tools = runner.path("");
    let runner = runner.env("PATH", tools);
    let without_cargo =
        |arguments: &str| runner.output(command(&runner, arguments).env_remove("CARGO"));

    for method in ["hash", "count", "slice"] {
        let shard = |index| {
            let run = format!("run --archive-file tests.tar.zst -- --partition {method}:{index}/3");
            selected(without_cargo(&run).exited(0))
        };
        let names: Vec<String> = (1..=3).flat_map(shard).collect();
        assert_eq!((names.len(), BTreeSet::from_iter(&names).len()), (9, 9), "{method}: {names:?}");
    }
    without_cargo("plan --archive-file tests.tar.zst").exited(0).says("plain_on_tegra");
}

#[test]
fn unit_tests_in_src_run_or_fail_but_never_vanish() {
    let source = "#[cfg(test)]\ngpugate::main!();\n#[cfg(test)]\nmod tests {
        #[gpugate::gpu_test]\nfn unit(gpu: gpugate::Gpu) { assert!(gpu.memory() > 0) }\n}";
    let project = Project::new("run-unit").file("src/lib.rs", source).on(&Scenario::h100());
    gpugate(&project, "run").exited(100).says("give its target `harness = false`");
    let project = project.manifest("[lib]\nharness = false\n");
    let results = gpugate(&project, "run").exited(0).results();
    assert_eq!(
        (&*results["tests::unit"].binary.0, &results["tests::unit"].devices),
        ("run-unit", &vec![0])
    );
}
