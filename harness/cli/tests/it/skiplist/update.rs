//! What `update` proposes.

use gpugate_capabilities::{Fact, Machine, Stack, Value};
use gpugate_rules::Outcome::Passed;
use gpugate_rules::{Failure, Outcome, Plan};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{LIST, Sandbox, fails, machine};

const ACCEPT: &str = "update runs --bug FIXTURE-7 --accept";
const NO_DRIVER: &str = "Unable to dynamically load the \"cuda\" shared library - searched for";

fn with(name: &str, fact: &'static str, value: Value) -> Machine {
    let mut machine = machine(name);
    machine.facts.set(Fact::known(fact), value);
    machine
}

fn played(failing: &[Machine], passing: &[Machine]) -> Sandbox {
    let sandbox = Sandbox::new("");
    failing.iter().for_each(|machine| _ = sandbox.play(machine, &[("a", fails("wrong sum"))]));
    passing.iter().for_each(|machine| _ = sandbox.play(machine, &[("a", Passed)]));
    sandbox
}

#[test]
fn the_when_is_the_first_plain_fact_that_sets_the_failures_apart() {
    let old_driver = with("t4", "driver.version", Value::Version("535.54.03".parse().unwrap()));
    let named = |names: &[&str]| Vec::from_iter(names.iter().copied().map(machine));
    for (failing, passing, when) in [
        (named(&["orin"]), vec![], "os == linux && gpu.name == 'Orin'"),
        (named(&["no-gpu"]), vec![], "os == linux && arch == x86_64 && !cuda"),
        (named(&["windows-wddm"]), named(&["t4", "orin"]), "os == windows"),
        (named(&["orin", "gh200"]), named(&["t4"]), "arch == aarch64"),
        (named(&["t4"]), named(&["l4", "h100"]), "gpu.arch == turing"),
        (named(&["t4", "l4"]), named(&["h100"]), "gpu.arch in [ada, turing]"),
        (vec![old_driver], named(&["t4"]), "driver.version == 535.54.03"),
    ] {
        let sandbox = played(&failing, &passing);
        sandbox.skiplist(ACCEPT).exited(0).says(&format!("+when = \"{when}\"\n"));
    }
    played(&named(&["orin", "windows-wddm"]), &[])
        .skiplist(ACCEPT)
        .says("+[[xfail]]")
        .never_says("when");
}

#[test]
fn machines_that_no_plain_fact_sets_apart_need_a_when_that_does() {
    let inside = |flag| with("t4", "container", Value::Bool(flag));
    let sandbox = played(&[inside(true)], &[inside(false)]);
    sandbox.skiplist(ACCEPT).exited(1).says("give --when COND").says("where container is true");
    sandbox.skiplist(&format!("{ACCEPT} --when cuda")).exited(1).says("--when also holds on");
    sandbox.skiplist(&format!("{ACCEPT} --when wsl")).exited(0).says("where --when does not hold");
    assert_eq!(sandbox.read(LIST), "");
    let unread = format!("{ACCEPT} --when 'container && lib.nvrtc < 12.4'");
    sandbox.skiplist(&unread).exited(0).says("taken on trust").says("Wrote 1 change");
    sandbox.skiplist(&unread).exited(0).says("already account for this").never_says("Wrote");
}

#[test]
fn filters_send_two_causes_to_two_bugs() {
    let sandbox = Sandbox::new("");
    let crash = Outcome::Failed(Failure::Crash, "the test's process was killed by SIGSEGV".into());
    let tests =
        [("a", fails("out of memory at 0x10")), ("b", fails("2: out of memory")), ("c", crash)];
    sandbox.play(&machine("orin"), &tests);
    sandbox.skiplist("update runs").exited(2).says("give it with --bug ID (a, b, c)");
    sandbox.skiplist("update runs --bug TODO").exited(2).says("placeholder");
    sandbox.skiplist("update runs --bug FIXTURE-7").exited(0).says("+[[xfail]]").says("--accept");
    assert_eq!(sandbox.read(LIST), "");

    sandbox.skiplist(&format!("{ACCEPT} --matching 'of memory' --reason why")).exited(0);
    sandbox.skiplist("update runs --bug FIXTURE-8 --accept --tests c*").exited(0);
    let common = "binary = \"pkg::gpu\"\nwhen = \"os == linux && gpu.name == 'Orin'\"";
    let expected = format!(
        "[[xfail]]\ntests = [\"a\", \"b\"]\n{common}\nbug = \"FIXTURE-7\"\nmatches = \"of memory\"\n\
         reason = \"why\"\n\n[[xfail]]\ntests = [\"c\"]\n{common}\nbug = \"FIXTURE-8\"\n\
         matches = \"SIGSEGV\"\noutcome = \"crash\"\n"
    );
    assert_eq!(sandbox.read(LIST), expected);
}

#[test]
fn what_passed_and_failed_on_one_machine_is_flaky() {
    let sandbox = played(&[machine("t4")], &[machine("t4"), machine("l4")]);
    sandbox.skiplist(ACCEPT).exited(0).says("+[[flaky]]").says("turing").never_says("xfail");
    sandbox.skiplist(ACCEPT).exited(0).never_says("Wrote");
}

#[test]
fn a_test_that_passes_alone_or_hurts_another_is_isolated_in_both_record_formats() {
    const NOTE: &str = "it passes alone, in a fresh process, so it is flaky or depends on what ran \
                        before it in its worker: b, c";
    let isolated =
        |test| format!("[[mark]]\ntests = [\"{test}\"]\nbinary = \"pkg::gpu\"\nisolated = true\n");
    let xfail = || "[[xfail]]\ntests = [\"a\"]\n".to_owned();
    let after = |culprit: Option<&str>| json!({ "passes_alone": { "after": ["b", "c"], "culprit": culprit } });
    for (format, key, value, entry) in [
        (1, "notes", json!([NOTE]), isolated("a")),
        (2, "diagnosis", after(None), isolated("a")),
        (2, "diagnosis", after(Some("b")), isolated("b")),
        (1, "notes", json!(["it also fails alone, in a fresh process"]), xfail()),
        (2, "diagnosis", json!("fails_alone"), xfail()),
    ] {
        let suite = json!({ "suite": {
            "format": format, "run": "x", "time": 1, "binary": "pkg::gpu", "lane": null,
            "machine": machine("orin"),
        } });
        let plan = json!({ "plan": { "binary": "pkg::gpu", "test": "b", "plan": "run" } });
        let result = json!({ "result": {
            "binary": "pkg::gpu", "test": "a", "devices": [0], "seconds": 0.1,
            "judgement": { "verdict": "fail", "outcome": { "failed": ["fail", "wrong sum"] }, key: value },
        } });
        let sandbox = Sandbox::new("");
        sandbox.write("runs/x.jsonl", format!("{suite}\n{plan}\n{result}\n"));
        sandbox.skiplist(if entry == xfail() { ACCEPT } else { "update runs --accept" }).exited(0);
        let list = sandbox.read(LIST);
        assert!(list.starts_with(&entry) && list.matches("[[").count() == 1, "{list}");
        sandbox.skiplist(ACCEPT).exited(0).says("already account for this");
    }
}

#[test]
fn no_entry_is_written_that_would_hide_another_failure() {
    const BARE: &str = "assertion `left == right` failed";
    let bare = |left, right| fails(&format!("{BARE}\n  left: {left}\n right: {right}"));
    let (sandbox, t4) = (Sandbox::new(""), machine("t4"));
    let first = [("a", bare("0", "1")), ("b", bare("Busy", "Idle")), ("c", bare("[1]", "[2]"))];
    sandbox.play(&t4, &first);
    sandbox.skiplist(ACCEPT).exited(1).says("Wrote 2 changes").says("1 test (a): nothing in");
    sandbox.skiplist(&format!("{ACCEPT} --matching '{BARE}'")).exited(2).says("would hide them");
    sandbox.skiplist(&format!("{ACCEPT} --matching 'left: 0'")).exited(0).says("Wrote 1 change");
    assert_eq!(sandbox.play(&t4, &first), [""; 0]);
    let next = [("a", bare("7", "1")), ("b", bare("Lost", "Idle")), ("c", bare("[1]", "[3]"))];
    assert_eq!(sandbox.play(&t4, &next), ["a", "b", "c"]);
}

#[test]
fn a_second_round_extends_the_first_rounds_entry() {
    let (sandbox, no_gpu) = (Sandbox::new("# Ours.\n"), machine("no-gpu"));
    let names = ["gpu::add::f16", "gpu::add::f32", "gpu::mul::f16", "gpu::mul::f32", "gpu::sync"];
    let round = |failing: &[usize]| {
        let outcome = |at| {
            if failing.contains(&at) { fails(NO_DRIVER) } else { Outcome::NotRun(String::new()) }
        };
        let mut tests =
            Vec::from_iter(names.iter().enumerate().map(|(at, name)| (*name, outcome(at))));
        tests.push(("host::parses", Passed));
        sandbox.play(&no_gpu, &tests);
        sandbox.skiplist("update runs --accept").exited(0);
        sandbox.read(LIST)
    };
    let list = |tests| {
        format!(
            "# Ours.\n\n[[require]]\ntests = [{tests}]\nbinary = \"pkg::gpu\"\nrequires = \"cuda\"\n"
        )
    };
    assert_eq!(round(&[0, 1, 2]), list(r#""gpu::add::*", "gpu::mul::f16""#));
    assert_eq!(round(&[4]), list(r#""gpu::add::*", "gpu::mul::f16", "gpu::sync""#));
    assert_eq!(round(&[3]), list(r#""gpu::*""#));

    let sandbox = played(&[machine("t4")], &[]);
    sandbox.skiplist(ACCEPT).exited(0);
    sandbox.play(&machine("t4"), &[("b", fails("wrong sum")), ("c", fails("wrong sign"))]);
    sandbox.skiplist(ACCEPT).exited(0).says("-tests = [\"a\"]\n+tests = [\"a\", \"b\"]");
    assert_eq!(sandbox.read(LIST).matches("[[xfail]]").count(), 2);
}

#[test]
fn a_sanitizers_finding_is_expected_only_under_that_tool_and_in_that_kernel() {
    let under = |tool: &str| with("t4", "sanitizer.tool", Value::Text(tool.into()));
    let finding = |kernel| {
        let place =
            format!("    at {kernel}+0x70 in a.cu:4\n    by thread (0,0,0) in block (0,0,0)");
        [("a", fails(&format!("Invalid __global__ write of size 4 bytes\n{place}")))]
    };
    for (option, rest) in
        [("", "os == linux && gpu.name == 'Tesla T4'"), ("--when 'cuda || wsl'", "(cuda || wsl)")]
    {
        let sandbox = played(&[], &[machine("t4"), under("racecheck")]);
        sandbox.save_lane("t4", &["a"]);
        sandbox.play(&under("memcheck"), &finding("fill"));
        let when = format!("+when = \"sanitizer.tool == memcheck && {rest}\"");
        sandbox.skiplist(&format!("{ACCEPT} {option}")).exited(0).says("+[[xfail]]").says(&when);
        sandbox.skiplist("check").exited(0).says("0 warnings");
        assert_eq!(sandbox.play(&under("memcheck"), &finding("fill")), [""; 0]);
        assert_eq!(sandbox.play(&machine("t4"), &[("a", Passed)]), [""; 0]);
        assert_eq!(sandbox.play(&under("memcheck"), &finding("scan")), ["a"]);
    }
}

#[test]
fn nothing_is_proposed_for_a_broken_or_unprobed_stack_or_a_test_that_was_cut_off() {
    let broken = Stack::Broken { cause: "cuInit gave 803".into(), fix: "reboot".into() };
    for (stack, outcome, code, said) in [
        (broken, fails(NO_DRIVER), 3, "its GPU stack is broken: cuInit gave 803"),
        (Stack::Unprobed, fails(NO_DRIVER), 1, "did not probe the GPU stack"),
        (Stack::Usable, Outcome::MachineFailure("GPU 0 is lost".into()), 3, "the machine failed"),
        (machine("no-gpu").stack, Outcome::Interrupted, 1, "add a `timeout`"),
    ] {
        let sandbox = Sandbox::new("");
        sandbox.play(&Machine { stack, ..machine("no-gpu") }, &[("a", outcome)]);
        sandbox.skiplist(ACCEPT).exited(code).says(said);
        assert_eq!(sandbox.read(LIST), "");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 60,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each machine makes two runs. The machines differ in name, so a `when` can always be found.
    #[test]
    fn accepted_entries_make_the_runs_green_and_expect_no_failure_where_there_was_a_pass(
        machines in subsequence(vec!["t4", "l4", "h100", "orin", "gb10", "windows-wddm", "wsl2"], 1..=4),
        outcomes in prop::collection::vec(select(outcomes()), 4 * 2 * NAMES.len()),
    ) {
        let sandbox = Sandbox::new("# Kept.\r\n");
        let machines = machines.into_iter().map(machine).flat_map(|m| [m.clone(), m]);
        let tests = |outcomes: &[Outcome]| Vec::from_iter(NAMES.into_iter().zip(outcomes.to_vec()));
        let runs = Vec::from_iter(machines.zip(outcomes.chunks(NAMES.len()).map(tests)));
        runs.iter().for_each(|(machine, tests)| _ = sandbox.play(machine, tests));

        sandbox.skiplist(ACCEPT).exited(0);
        sandbox.skiplist(ACCEPT).exited(0).never_says("Wrote");
        sandbox.skiplist("check").exited(0);
        let list = sandbox.read(LIST);
        prop_assert!(list.starts_with("# Kept.\r\n") && !list.contains("0x7f"), "{list}");
        for (machine, tests) in &runs {
            prop_assert_eq!(sandbox.play(machine, tests), Vec::<String>::new(), "{}", list);
            for ((name, outcome), plan) in tests.iter().zip(sandbox.plans(machine, tests)) {
                let Plan::Run(run) = plan else { panic!("{name} no longer runs:\n{list}") };
                prop_assert!(*outcome != Passed || run.expected_bugs().is_empty(), "{name}\n{list}");
            }
        }
    }
}

#[rustfmt::skip]
const NAMES: [&str; 10] = [
    "a*", "ab", "q\"'\n[[skip]]\\", "m::f::case_1", "m::f::case_11", "m::f::case_2_big",
    "m::f::case_3_very_big", "m::g::case_1::n_1_8", "m::g::case_1::n_2_8", "m::sum_2_gpus",
];

fn outcomes() -> Vec<Outcome> {
    let mut outcomes = vec![Passed; 4];
    outcomes.extend([
        fails("bad value at 0x7ffd01 (src/a.rs:3:9)"),
        fails("said \"it's\" \\ *\r\n\u{1b}[2J"),
        fails("assertion failed: n > 42"),
        Outcome::Failed(Failure::Timeout, "the test timed out after 2s".into()),
        Outcome::NotRun("filtered out".into()),
    ]);
    outcomes
}
