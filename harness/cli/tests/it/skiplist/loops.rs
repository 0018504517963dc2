//! The whole loop, with real runs on the fake driver.

use gpugate_testkit::{Gpu, Project, Runner, Scenario, Status};

use super::{LIST, gpugate};

const COMMENTED: &str = "# Our list.\r\n\r\n# This one hung.\r\n[[skip]] # once\r\ntests = 'hung'\r\n\
                         reason = 'it hangs'\r\n\r\n# The end.";

const ONE_MACHINE: &str = r#"use gpugate::gpu_test;
gpugate::main!();

fn is_fixed() -> bool { std::env::var_os("FIXED").is_some() }

#[gpu_test]
fn sums() { assert!(is_fixed(), "wrong sum at {:p}, line {}", &0, std::process::id()); }

#[gpu_test]
fn aborts() { if !is_fixed() { std::process::abort() } }

#[gpu_test]
fn hung() {}

#[gpu_test(skip(reason = "it hung too"))]
fn marked() {}

#[gpu_test]
#[rstest::rstest]
#[case::small(1)]
#[case::huge(2)]
fn copies(#[case] size: u8) { assert!(size == 1 || is_fixed(), "too large"); }

#[gpu_test]
#[rstest::rstest]
fn fills(#[values(1, 2)] size: u8) { assert!(is_fixed(), "{size} too large"); }
"#;

#[test]
fn a_bug_is_excused_and_its_entries_go_once_it_is_fixed() {
    let project = Project::new("list-loop")
        .test("gpu", ONE_MACHINE)
        .file(LIST, COMMENTED)
        .on(&Scenario::t4());
    gpugate(&project, "run -- --no-fail-fast").exited(100);
    let updated = gpugate(&project, "skiplist update --bug FIXTURE-7 --accept");
    updated
        .exited(0)
        .says(r#"["copies::case_*_huge", "fills"]"#)
        .says("\"wrong sum at\"")
        .says("SIGABRT");
    assert!(project.read(LIST).starts_with(COMMENTED));
    let more_cases = ONE_MACHINE.replace("#[case::small(1)]", &"#[case(1)]".repeat(10));
    project.write("tests/gpu.rs", &more_cases);
    gpugate(&project, "run").exited(0);
    gpugate(&project, "skiplist check").exited(0);
    gpugate(&project, "skiplist prune --accept").says("Nothing can be pruned");

    let project = project.env("FIXED", "1");
    gpugate(&project, "run -- --no-fail-fast").exited(100);
    gpugate(&project, "skiplist prune --accept").exited(0);
    assert_eq!(project.read(LIST), format!("{COMMENTED}\r\n"));
    gpugate(&project, "run --recheck").exited(0);
    gpugate(&project, "skiplist prune --accept")
        .says("tests/gpu.rs:15: marked passed in spite of this skip");
    assert_eq!(project.read(LIST), "# Our list.\r\n\r\n# This one hung.\r\n\r\n# The end.\r\n");
}

const THREE_MACHINES: &str = r#"use gpugate::{gpu_test, holds};
gpugate::main!();

#[gpu_test]
fn converts() { assert!(holds!("gpu.sm >= 8.0 || env('FIXED')"), "no bf16"); }

#[gpu_test]
fn reduces() { assert!(holds!("gpu.sm >= 9.0 || env('FIXED')"), "wrong sum"); }
"#;

#[test]
fn three_machines_share_one_list() {
    let l4 = Scenario::of([Gpu::model("NVIDIA L4", (8, 9), 22518, 58)]);
    let machines = [("t4", Scenario::t4()), ("l4", l4), ("h100", Scenario::h100())];
    let everywhere = |project: Project, (folder, option): (&str, &str), codes: [i32; 3]| {
        let project = project.env("GPUGATE_OUTPUT", folder);
        machines.iter().zip(codes).fold(project, |project, ((lane, scenario), code)| {
            let project = project.on(scenario);
            let lane = if option.is_empty() { String::new() } else { format!("{option} {lane}") };
            gpugate(&project, &format!("run {lane} -- --no-fail-fast")).exited(code);
            project
        })
    };
    let project = Project::new("list-fleet").test("gpu", THREE_MACHINES).file(LIST, "# Ours.\n");
    let project = everywhere(project, ("red", ""), [100, 100, 0]).on(&Scenario::no_gpu());
    let first = gpugate(&project, "skiplist update red --bug FIXTURE-7 --matching bf16 --accept");
    first.exited(0).says("+when = \"gpu.arch == turing\"").never_says("reduces");
    let second = gpugate(&project, "skiplist update red --bug FIXTURE-8 --accept");
    second.exited(0).says("+when = \"gpu.arch in [ada, turing]\"").says("Wrote 1 change");
    let project = everywhere(project, ("green", "--save-lane"), [0, 0, 0]);

    let project = project.env("FIXED", "1").env("GPUGATE_OUTPUT", "partial").on(&Scenario::t4());
    gpugate(&project, "run --lane t4 -- --no-fail-fast").exited(100);
    let partly = gpugate(&project, "skiplist prune --accept");
    partly
        .says("-bug = \"FIXTURE-7\"")
        .says("reduces has no record on lane l4")
        .says("gpu.arch == ada");
    let project = everywhere(project, ("fixed", "--lane"), [100, 100, 0]);
    gpugate(&project, "skiplist prune fixed --accept").says("passes on lane l4, lane t4");
    assert_eq!(everywhere(project, ("last", "--lane"), [0, 0, 0]).read(LIST), "# Ours.\n");
}

const PLAIN: &str = r#"#![cfg(test)]
fn load(name: &str) {
    if unsafe { libloading::Library::new(format!("lib{name}.so.1")) }.is_err() {
        panic!("Unable to dynamically load the \"{name}\" shared library - searched for library names: []");
    }
}
mod driver {
    #[test] fn allocates() { crate::load("cuda") }
    #[test] fn copies() { crate::load("cuda") }
}
mod tests {
    #[test] fn compiles() { crate::load("nvrtc") }
    #[test] fn parses() {}
}
"#;

#[test]
fn a_first_run_of_plain_tests_without_a_gpu_gives_requirements() {
    let project = Project::new("list-adopt").file("src/lib.rs", PLAIN);
    let proposes = |line: &str| {
        let ran = gpugate(&project, line);
        ran.exited(0)
            .says("+tests = [\"driver::*\"]\n+binary = \"list-adopt\"\n+requires = \"cuda\"");
        ran.says("+tests = [\"tests::compiles\"]").says("lib.nvrtc").never_says("bug");
    };
    // Under plain nextest nothing asks for a probe, so `update` makes one.
    let runner = format!("[target.'cfg(all())']\nrunner = [{:?}, 'wrap']\n", super::GPUGATE);
    project.write("wrap.toml", &runner);
    project.run(Runner::Nextest, &["--config", "wrap.toml"]).exited(100);
    proposes("skiplist update");

    let records = gpugate(&project, "run -- --no-fail-fast").exited(100).record_files[0].clone();
    proposes(&format!("skiplist update '{}' --accept", records.display()));
    let statuses = gpugate(&project, "run -- --status-level=all").exited(0).statuses();
    assert_eq!(
        Vec::from_iter(statuses.into_values()),
        [Status::Skip, Status::Skip, Status::Skip, Status::Pass]
    );
    let project = project.on(&Scenario::t4());
    assert_eq!(gpugate(&project, "run").exited(0).statuses()["driver::copies"], Status::Pass);
}

/// As in cubecl, a thread of the runtime loads the driver, and a test only sees that thread go away.
const RUNTIME: &str = r#"#![cfg(test)]
fn launch() {
    let (sender, receiver) = std::sync::mpsc::channel::<()>();
    std::thread::spawn(move || {
        let _sender = sender;
        panic!("Unable to dynamically load the \"cuda\" shared library - searched for library names: []");
    });
    receiver.recv().unwrap()
}
macro_rules! kernels { ($($name:ident)*) => { $(mod $name {
    mod f16 { #[test] fn adds() { crate::launch() } #[test] fn sums() { crate::launch() } }
    mod f32 { #[test] fn adds() { crate::launch() } }
})* } }
mod tests { kernels!(atomic binary plane unary); }
mod compiler { #[test] fn parses() {} }
"#;

#[test]
fn a_driver_that_a_background_thread_misses_takes_one_short_entry() {
    let project = Project::new("list-runtime").file("src/lib.rs", RUNTIME);
    for path in [std::env::var_os("PATH").unwrap(), crate::cli::path_without_nextest()] {
        project.write(LIST, "");
        project
            .output(crate::cli::command(&project, "run").env("PATH", path))
            .says("Red: 12 failed");
        gpugate(&project, "skiplist update --accept").exited(0);
        let entry =
            "[[require]]\ntests = [\"tests::*\"]\nbinary = \"list-runtime\"\nrequires = \"cuda\"\n";
        assert_eq!(project.read(LIST), entry);
    }
}

const HUGE: &str = r#"gpugate::main!();

fn compare(middle: u32) {
    let mut sums = vec![0; 100_001];
    sums[50_000] = middle;
    assert_eq!(sums, vec![0; 100_001]);
}

#[gpugate::gpu_test(xfail(bug = "FIXTURE-7", matches = "0, 4242, 0"))]
fn known() { compare(4242) }

#[gpugate::gpu_test(xfail(bug = "FIXTURE-7", matches = "0, 4242, 0"))]
fn changed() { compare(17) }
"#;

#[test]
fn a_huge_message_is_judged_whole_and_stored_short() {
    let project = Project::new("list-huge").test("gpu", HUGE).on(&Scenario::t4());
    let ran = gpugate(&project, "run -- --failure-output=never");
    ran.exited(100).says("Red: 1 failed, 1 failed as expected").says("right: [0, 0");
    ran.says("its message lacks \"0, 4242, 0\"");
    assert!(ran.record_files[0].metadata().unwrap().len() < 100_000);
}
