//! Debuggers, coverage and sanitizers see the bodies.

use gpugate_testkit::{Project, Runner, Scenario};

use crate::watch::take_journal;

const SOURCE: &str = r#"
gpugate::main!();
#[path = "support/mod.rs"] mod support;

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn stop_here() {
    support::note("pids", &std::process::id().to_string());
}

#[gpugate::gpu_test] fn first() { stop_here() }
#[gpugate::gpu_test] fn second() { stop_here() }
#[gpugate::gpu_test(expect_fault)] fn faults() { support::launch_fault(support::ASSERT) }
#[gpugate::gpu_test] #[ignore] fn exits() { std::process::exit(0) }
#[gpugate::gpu_test] #[ignore] fn forks() {
    let (child, mut status) = (unsafe { libc::fork() }, -1);
    if child == 0 { std::process::exit(0) }
    assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
}
#[gpugate::gpu_test(timeout = "50ms")] #[ignore] fn hangs() { support::hang() }
"#;

fn project(name: &str) -> Project {
    Project::new(name).fixture("verdicts").test("gpu", SOURCE).on(&Scenario::h100())
}

#[test]
fn a_breakpoint_in_a_body_is_hit() {
    let project = project("debugger");
    let mut gdb = project.command("gdb");
    gdb.args([
        "-batch",
        "-nx",
        "-ex",
        "break stop_here",
        "-ex",
        "run",
        "-ex",
        "continue",
        "--args",
    ]);
    gdb.arg(project.binary("gpu")).args(["first", "--exact", "--nocapture", "--include-ignored"]);
    project.output(&mut gdb).says("hit Breakpoint 1").says("1 passed");
}

#[test]
fn under_coverage_each_body_leaves_its_counts() {
    let project = project("coverage");
    let mut build = project.command(env!("CARGO"));
    build.args(["rustc", "--test=gpu", "--message-format=json", "--", "-Cinstrument-coverage"]);
    let binary = project.output(&mut build).executable();
    let mut command = project.command(binary);
    project.output(command.env("LLVM_PROFILE_FILE", "%p.profraw")).exited(0);
    let pids = take_journal(&project, "pids");
    assert_ne!(pids[0], pids[1]);
    for pid in pids {
        assert!(project.path(&format!("{pid}.profraw")).metadata().unwrap().len() > 0);
    }
}

#[test]
fn each_isolation_puts_bodies_where_it_says() {
    let project = project("isolations");
    let binary = project.binary("gpu");
    for (name, value, processes) in [
        ("GPUGATE_ISOLATION", "warm", 1),
        ("GPUGATE_ISOLATION", "process", 2),
        ("GPUGATE_ISOLATION", "none", 1),
        ("NV_SANITIZER_INJECTION_PORT_BASE", "49152", 2),
    ] {
        let mut command = project.command(&binary);
        project.output(command.arg("--test-threads=1").env(name, value)).exited(0).says("3 passed");
        let mut pids = take_journal(&project, "pids");
        pids.dedup();
        assert_eq!(pids.len(), processes, "{name}={value}");
    }

    let project = project.env("GPUGATE_ISOLATION", "none");
    project.run(Runner::Nextest, &["--test=gpu"]).exited(0).says("3 passed");
    let forced = |name| project.output(project.command(&binary).args([name, "--ignored"]));
    forced("exits").exited(101).says("exited in its body");
    forced("forks").exited(0).says("1 passed");
    forced("hangs").exited(101).says("timed out after 50ms");
}
