//! Gating test binaries that know nothing of gpugate.

use std::collections::BTreeMap;

use gpugate_rules::Verdict;
use gpugate_testkit::{Project, Ran, Runner, Scenario, Status};

use crate::cli::{GPUGATE, command, gpugate, path_without_nextest};

const LIBRARY: &str = r#"
//! ```
//! assert_eq!(1 + 1, 2);
//! ```
#![cfg(test)]
fn mask() -> Option<String> { std::env::var("CUDA_VISIBLE_DEVICES").ok() }
fn is_first(name: &str) -> bool {
    std::fs::remove_file(name).is_err() && std::fs::write(name, "").is_ok()
}

#[test] fn unnamed() { assert_eq!(mask(), None) }
#[test] fn keeps_every_device() { assert_eq!(mask(), None) }
#[test] fn takes_one() { assert!(!mask().unwrap().contains(',')) }
#[test] fn needs_three() { panic!("no third device") }
#[test] #[ignore] fn revived() {}
#[test] #[ignore] fn stays_ignored() {}
#[test] #[should_panic] fn panics() { panic!() }
#[test] fn known() { assert!(std::env::var_os("FIXED").is_some(), "field 3 was never written") }
#[test] fn known_error() -> Result<(), String> { Err("refused".into()) }
#[test] fn known_crash() { std::process::abort() }
#[test] fn known_hang() { loop { std::thread::park() } }
#[test] fn flaky() { assert!(!is_first("flaky"), "link down") }
#[test] fn alone() {
    assert!(is_first("alone"));
    std::thread::sleep(std::time::Duration::from_millis(200));
    std::fs::remove_file("alone").unwrap();
}
#[test] fn alone_too() { alone() }
"#;

const LIST: &str = r#"
require = [
    { tests = ["keeps_every_device"], requires = "cuda" },
    { tests = ["takes_one"], gpus = 1 },
    { tests = ["needs_three"], gpus = 3 },
    { tests = ["revived"], gpus = 2, run_ignored = true },
]
xfail = [
    { tests = ["known"], bug = "FIXTURE-1", matches = "never written" },
    { tests = ["known_error"], bug = "FIXTURE-1", matches = "refused" },
    { tests = ["known_crash"], bug = "FIXTURE-2", outcome = "crash" },
    { tests = ["known_hang"], bug = "FIXTURE-2", outcome = "timeout" },
]
flaky = [{ tests = ["flaky"], bug = "FIXTURE-3", matches = "link down" }]
mark = [{ tests = ["alone*"], exclusive = true }, { tests = ["known_hang"], timeout = "200ms" }]
"#;

fn verdicts(ran: &Ran) -> BTreeMap<String, Verdict> {
    ran.results().into_iter().map(|(name, result)| (name, result.judgement.verdict)).collect()
}

#[test]
fn plain_tests_get_the_same_verdicts_however_they_are_run() {
    let project = Project::new("wrap-verdicts").file("src/lib.rs", LIBRARY);
    let project = project.file("skiplists/a.toml", LIST).on(&Scenario::gpus(2));
    let first = gpugate(&project, "run");
    first.exited(0).says("1 flaky, 4 failed as expected, 7 passed, 1 skipped, 1 ignored");
    let without_nextest =
        project.output(command(&project, "run").env("PATH", path_without_nextest()));
    assert_eq!(verdicts(without_nextest.exited(0)), verdicts(&first));

    project.set_runner(&[GPUGATE, "wrap"]);
    for runner in Runner::BOTH {
        let ran = project.run(runner, &[]);
        assert_eq!(verdicts(ran.exited(0)), verdicts(&first));
        assert_eq!(ran.statuses()["needs_three"], Status::Skip);
        assert_eq!(&*ran.results()["known"].binary.0, "wrap-verdicts");
    }
    project.run(Runner::Nextest, &["alone"]).says("[exclusive] alone");
    let forced = project.run(Runner::Nextest, &["--run-ignored=only"]);
    forced.exited(100).says("forced to run").never_says("no third device");
    assert_eq!(forced.statuses()["stays_ignored"], Status::Pass);
    assert_eq!(forced.statuses()["needs_three"], Status::Fail);

    let fixed = project.output(command(&project, "run --save-lane two").env("FIXED", "1"));
    assert_eq!(verdicts(fixed.exited(100))["known"], Verdict::UnexpectedPass);
    assert_eq!(verdicts(gpugate(&project, "run --save-lane two").exited(0)), verdicts(&first));
    let project = project.on(&Scenario::no_gpu());
    gpugate(&project, "run").exited(0).says("4 skipped");
    let lost = project.output(project.runner(Runner::Nextest).env("GPUGATE_LANE", "two"));
    assert_eq!(lost.exited(100).statuses()["revived"], Status::Fail);
}

#[test]
fn a_plain_test_passes_only_if_it_ran_as_its_entry_asks() {
    let source = "#[test] fn quits() { std::process::exit(0) }\n#[test] fn leaks() {}
        #[test] fn other() { println!(\"never written\"); panic!(\"out of memory\") }";
    let list = "mark = [{ tests = ['leaks'], leak_check = true }]
        xfail = [{ tests = ['other'], bug = 'FIXTURE-1', matches = 'never written' }]";
    let project = Project::new("wrap-false").file("src/lib.rs", source);
    let project = project.file("skiplists/a.toml", list).on(&Scenario::h100());
    let ran = gpugate(&project, "run");
    ran.exited(100)
        .says("Red: 2 failed, 1 failed without running")
        .says("`leak_check` needs gpugate's runner");
}

#[test]
fn all_else_starts_as_before_and_behind_the_users_runner() {
    let behind = "assert_eq!(std::env::var(\"BEHIND\").unwrap(), \"my runner\");";
    let shared = "static RAN: std::sync::Mutex<u8> = std::sync::Mutex::new(0);
        #[test] fn a() { *RAN.lock().unwrap() = 1 }
        #[test] fn b() { assert_eq!(*RAN.lock().unwrap(), 1) }";
    let custom = format!(
        "fn main() {{ {behind} let args = Vec::from_iter(std::env::args());
         if args.contains(&\"--ignored\".into()) {{ return }}
         println!(\"own: test\"); eprintln!(\"custom got {{:?}}\", &args[1..]) }}"
    );
    let library = format!("//! ```\n//! {behind}\n//! ```\n#[test] fn plain() {{ {behind} }}");
    let program = format!(
        "fn main() {{ {behind} print!(\"{{:?}}\", std::env::args().nth(1)); std::process::exit(7) }}
         #[test] fn plain() {{ panic!() }}"
    );
    let list = "[[skip]]\ntests = ['plain']\nbinary = 'wrap-others::bin/wrap-others'\nreason = 'r'";
    let project = Project::new("wrap-others")
        .file("src/lib.rs", &library)
        .file("src/main.rs", &program)
        .file("tests/shared.rs", shared)
        .file("skiplists/a.toml", list)
        .test("custom", &custom)
        .test("gpu", &format!("gpugate::main!(); #[gpugate::test] fn ours() {{ {behind} }}"));
    let cargo =
        |arguments: &str| project.output(project.command(env!("CARGO")).args(arguments.split(' ')));
    let expected = "4 passed, 1 skipped";

    project.set_runner(&["env", "BEHIND=my runner"]);
    let ran = gpugate(&project, "run -- -- --skip b");
    assert_eq!(ran.exited(0).says(expected).statuses()["own"], Status::Pass);

    project.set_runner(&[GPUGATE, "wrap", "env", "BEHIND=my runner"]);
    gpugate(&project, "run -- -- --skip b").exited(0).says(expected);
    gpugate(&project, "run --recheck -- --bins").exited(0).says("explicit panic");
    cargo("run -- --list").exited(7).says("Some(\"--list\")");
    let tested = cargo("test -- --test-threads=1");
    tested.exited(0).says("custom got [\"--test-threads=1\"]").says("(line 1) ... ok");
    assert_eq!(tested.statuses()["b"], Status::Pass);
    cargo("bench --profile dev --bins").exited(0).says("plain ... ignored\n");

    let spaced = project.path("my tools/gpugate");
    project.write("my tools/empty", "");
    std::fs::hard_link(GPUGATE, &spaced).unwrap();
    project
        .output(project.command(spaced).args(["run", "plain"]))
        .exited(0)
        .says("1 passed, 1 skipped");
    gpugate(&project, "wrap no-such-program").exited(2).says("cannot start no-such-program");
}

#[test]
fn what_a_plain_test_does_to_its_output_decides_nothing() {
    let source = r#"
        extern "C" fn flood() { println!("{}", "noise\n".repeat(5_000)) }
        #[test] fn floods_at_exit() { unsafe { libc::atexit(flood) }; }
        #[test] fn redirects() { unsafe { libc::dup2(libc::open(c"/dev/null".as_ptr(), 1), 1) }; }
        #[test] fn imitates() {
            println!("test result: ok. 1 passed; 0 failed; 0 ignored");
            std::process::exit(0)
        }
        #[used] #[unsafe(link_section = ".init_array")]
        static FIRST: extern "C" fn() = { extern "C" fn first() { eprintln!("set-up") } first };"#;
    let project = Project::new("wrap-output").file("tests/plain.rs", source);
    let ran = gpugate(&project, "run -- --success-output=immediate");
    ran.exited(100).says("Red: 1 failed, 2 passed").says("set-up").never_says("--logfile");
    assert_eq!(verdicts(&ran)["imitates"], Verdict::Fail);
}

#[test]
fn without_nextest_unnamed_tests_share_a_process_as_they_did() {
    let source = r#"
        fn hold() {
            std::fs::File::create_new("held").expect("another test holds it");
            std::thread::sleep(std::time::Duration::from_millis(50));
            std::fs::remove_file("held").unwrap();
            std::fs::create_dir_all(format!("pids/{}", std::process::id())).unwrap();
        }
        macro_rules! tests { ($($name:ident)*) => {$(#[test] #[serial_test::serial] fn $name() { hold() })*} }
        tests!(a b c d e f);
        #[test] fn fails() { panic!("wrong sum") }
        #[test] fn known() { panic!("old bug") }"#;
    let project = Project::new("wrap-serial")
        .manifest("serial_test = { version = '3', default-features = false }\n")
        .file("tests/plain.rs", source)
        .file(
            "skiplists/a.toml",
            "[[xfail]]\ntests = 'known'\nbug = 'FIXTURE-1'\nmatches = 'old bug'",
        )
        .env("PATH", path_without_nextest());
    let ran = gpugate(&project, "run -- -j6");
    ran.exited(101).says("1 failed, 1 failed as expected, 6 passed").says("wrong sum");
    assert_eq!(project.path("pids").read_dir().unwrap().count(), 1);
}

const BEHIND: &str =
    r#"#[test] fn alone() { panic!("it ran behind {:?}", std::env::var("BEHIND")) }"#;
const EXCLUSIVE: &str = "[[mark]]\ntests = 'alone'\nexclusive = true";

#[test]
fn a_wrapper_script_cannot_take_wraps_place() {
    let config = |profile: &str, setting: &str| {
        format!(
            "experimental = ['wrapper-scripts']\n\
             [scripts.wrapper.mine]\ncommand = 'env BEHIND=script'\n{setting}\n\
             [[profile.{profile}.scripts]]\nfilter = 'all()'\nrun-wrapper = 'mine'\n"
        )
    };
    let project = Project::new("wrap-script").file("tests/plain.rs", BEHIND);
    let project = project.file("skiplists/a.toml", EXCLUSIVE).on(&Scenario::h100());
    project.set_runner(&[GPUGATE, "wrap"]);
    let fix = "add `target-runner = \"around-wrapper\"` to [scripts.wrapper.mine]";

    project.write("other.toml", &config("ci", ""));
    project.run(Runner::Nextest, &["--config-file", "other.toml", "-Pci"]).exited(104).says(fix);
    project.run(Runner::Nextest, &["--config-file=other.toml"]).exited(100).says("it ran");
    project.write(".config/nextest.toml", &config("default", ""));
    project.run(Runner::Nextest, &[]).exited(104).says(fix);
    gpugate(&project, "run").exited(104).says(fix);

    for setting in ["around-wrapper", "within-wrapper"] {
        project.write(
            ".config/nextest.toml",
            &config("default", &format!("target-runner = '{setting}'")),
        );
        project.run(Runner::Nextest, &[]).exited(100).says("it ran behind Ok(\"script\")");
        gpugate(&project, "run").exited(100).says("Red: 1 failed");
    }
}

#[test]
fn a_runner_given_with_config_goes_behind_wrap() {
    let list = "[[xfail]]\ntests = 'alone'\nbug = 'FIXTURE-1'\nmatches = 'behind Ok(\"option\")'";
    let project = Project::new("wrap-config")
        .file("tests/plain.rs", BEHIND)
        .file("skiplists/a.toml", list)
        .file("ci/runner.toml", "[target.'cfg(unix)']\nrunner = 'env BEHIND=option'");
    let triple = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    for option in [
        format!("target.{triple}.runner='env BEHIND=option'"),
        format!("target.{triple}.runner=['env', 'BEHIND=option']"),
        "target.'cfg(all())'.runner=['env', 'BEHIND=option']".to_owned(),
        "ci/runner.toml".to_owned(),
    ] {
        for path in [std::env::var_os("PATH").unwrap(), path_without_nextest()] {
            let mut run = command(&project, "run -- --config");
            project
                .output(run.arg(&option).env("PATH", path))
                .exited(0)
                .says("1 failed as expected");
        }
    }
}

#[test]
fn facts_are_those_of_the_test_binarys_run_path() {
    let source = r#"#[test] fn compiles() { unsafe { libloading::Library::new("libnvrtc.so.12") }.unwrap(); }
        #[test] fn opens() { unsafe { libloading::Library::new("libcuda.so.1") }.unwrap(); }"#;
    let list =
        "require = [{ tests = 'compiles', requires = 'lib.nvrtc' }, { tests = 'opens', gpus = 1 }]";
    let script = r#"fn main() {
        println!("cargo::rustc-link-arg-tests=-Wl,-rpath,{}/lib", env!("CARGO_MANIFEST_DIR"));
    }"#;
    let project = Project::new("wrap-run-path")
        .file("tests/plain.rs", source)
        .file("src/lib.rs", "#[test] fn has_no_run_path() {}")
        .file("build.rs", script)
        .file("skiplists/a.toml", list)
        .on(&Scenario::h100().software("libnvrtc.so.12", [12, 4, 0]));
    std::os::unix::fs::symlink(project.fake().libraries(), project.path("lib")).unwrap();
    let alone =
        |arguments| project.output(command(&project, arguments).env_remove("LD_LIBRARY_PATH"));
    alone("run --save-lane h100").exited(0).says("Green: 3 passed");
    alone("run").exited(0).says("3 passed on NVIDIA H100");
    assert!(project.read("ci/machines/h100.json").contains("gpu.sm"));
    alone("plan --deny-uncovered").exited(0);
}

#[test]
fn a_debugger_gets_the_plain_test_and_not_wrap() {
    let source = "#[unsafe(no_mangle)] #[inline(never)] extern \"C\" fn stop_here() {}
        #[test] fn alone() { stop_here() }";
    let script = "set breakpoint pending on\nbreak stop_here\nrun\ncontinue\n";
    let project = Project::new("wrap-debugger")
        .file("tests/plain.rs", source)
        .file("script.gdb", script)
        .file("skiplists/a.toml", EXCLUSIVE)
        .on(&Scenario::h100());
    gpugate(&project, "run alone -- --debugger 'gdb -batch -nx -x script.gdb --args'")
        .says("hit Breakpoint 1")
        .says("1 passed")
        .says("gets no record");
}
