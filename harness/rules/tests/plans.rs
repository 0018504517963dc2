//! Markers and a machine give a plan; a plan and an outcome give a verdict.

use gpugate_capabilities::{Fact, Machine, Names, Reading, Size, Stack};
use gpugate_rules::notation::{Field, FieldValue};
use gpugate_rules::{
    Activity, Attempt, Failure, Guards, Harness, Judgement, Lane, LaneSuite, Outcome, Place, Plan,
    Planner, Rule, Tier, Verdict, judge,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn field(pair: &str) -> Field<()> {
    let (key, value) = match (pair.split_once('('), pair.split_once(": ")) {
        (Some((key, inside)), _) if !key.contains(' ') => {
            (key, FieldValue::Fields(inside.trim_end_matches(')').split(", ").map(field).collect()))
        }
        (_, Some((key, "false"))) => (key, FieldValue::Bool(false)),
        (_, Some((key, text))) => {
            (key, text.parse().map_or(FieldValue::Text(text.into()), FieldValue::Int))
        }
        _ => (pair, FieldValue::Bool(true)),
    };
    Field { key: key.into(), key_at: (), value, value_at: () }
}

/// A rule from `key`, `key: value` or `key(key: value, …)`.
fn rule(text: &str) -> Rule {
    let stated = field(text).marker().unwrap().unwrap();
    let place = Place { file: "test.rs".into(), line: 1 };
    Rule { marker: stated.marker, when: stated.when, place, tier: Tier::Function }
}

fn plan_as(harness: Harness, machine: &Machine, rules: &[Rule]) -> Plan {
    Planner { machine, names: &Names::default(), harness }.plan(&rules.iter().collect::<Vec<_>>())
}

fn plan(machine: &Machine, markers: &[&str]) -> Plan {
    plan_as(Harness::Gpugate, machine, &markers.iter().map(|text| rule(text)).collect::<Vec<_>>())
}

/// `skip`, `undecided`, `refuse`, or the sets of devices, as in `01|02`.
fn gist(plan: Plan) -> String {
    let digits = |devices: &[usize]| devices.iter().map(usize::to_string).collect::<String>();
    match plan {
        Plan::Run(run) => {
            run.placements.iter().map(|p| digits(&p.devices)).collect::<Vec<_>>().join("|")
        }
        Plan::Skip(_) => "skip".into(),
        Plan::Undecided(_) => "undecided".into(),
        Plan::Refuse(_) => "refuse".into(),
    }
}

/// Two H100s that are peers, and a T4 of which `gpu.egl` could not be read.
fn host() -> Machine {
    let mut machine = Machine::builtin("h100").unwrap();
    machine.devices = vec![machine.devices[0].clone(); 2];
    machine.devices.extend(Machine::builtin("t4").unwrap().devices);
    for (index, device) in machine.devices.iter_mut().enumerate() {
        device.peers = Some(if index < 2 { vec![1 - index] } else { Vec::new() });
        let egl = if index < 2 { true.into() } else { Reading::Unreadable("EGL crashed".into()) };
        device.facts.set(Fact::known("gpu.egl"), egl);
    }
    machine
}

#[test]
fn plans_are_made_for_each_device() {
    let cases: &[(&[&str], &str)] = &[
        (&[], "0|1|2"),
        (&["gpus: 0"], ""),
        (&["gpus: 0", "requires: gpu.sm < 8.0"], ""),
        (&["requires: gpu.sm >= 8.0", "requires: os == linux"], "0|1"),
        (&["requires: gpu.sm < 8.0", "requires: gpu.memory > 40GiB"], "skip"),
        (&["skip(when: gpu.arch == hopper, reason: slow)"], "2"),
        (&["gpus: 2"], "01|02|12"),
        (&["gpus: 2.."], "012"),
        (&["gpus: 1..3", "requires: gpu.sm >= 8.0"], "01"),
        (&["gpus: 2..", "peers"], "01"),
        (&["gpus: 3", "same_model"], "skip"),
        (&["gpus: 4"], "skip"),
        // A device that is undecided matters only where it would change what runs.
        (&["requires: gpu.egl"], "0|1"),
        (&["requires: gpu.egl", "gpus: 3"], "undecided"),
        (&["requires: gpu.egl", "gpus: 2.."], "undecided"),
        (&["requires: gpu.egl", "each_gpu"], "undecided"),
        (&["requires: gpu.sm < 8.0", "skip(when: gpu.egl, reason: slow)"], "undecided"),
        (&["requires: gpu.sm < 8.0", "xfail(when: gpu.egl, bug: FIXTURE-1)"], "2"),
    ];
    for (markers, expected) in cases {
        assert_eq!(gist(plan(&host(), markers)), *expected, "{markers:?}");
    }
}

#[test]
fn a_broken_stack_is_never_a_reason_to_skip() {
    let stack = Stack::Broken { cause: "cuInit gave 803".into(), fix: "reboot".into() };
    let mut machine = Machine { stack, devices: Vec::new(), ..host() };
    machine.facts.set(Fact::known("nvml"), false);
    let cases: &[(&[&str], &str)] = &[
        (&[], "refuse"),
        (&["requires: gpu.sm >= 12.0"], "refuse"),
        (&["requires: nvml"], "refuse"),
        (&["gpus: 0", "skip(when: !nvml, reason: none)"], "refuse"),
        (&["requires: os == windows"], "skip"),
        (&["gpus: 0"], ""),
    ];
    for (markers, expected) in cases {
        assert_eq!(gist(plan(&machine, markers)), *expected, "{markers:?}");
    }
}

#[test]
fn a_foreign_test_keeps_every_device_with_one_that_qualifies_first() {
    let foreign = |marker| gist(plan_as(Harness::Foreign, &host(), &[rule(marker)]));
    assert_eq!(foreign("requires: gpu.sm < 8.0"), "201");
    assert_eq!(foreign("xfail(bug: FIXTURE-1)"), "");
    assert_eq!(foreign("gpus: 1"), "0|1|2");
}

#[test]
fn the_closest_rule_sets_a_value() {
    let at = |tier, text| Rule { tier, ..rule(text) };
    let rules =
        [at(Tier::Mark, "timeout: 2s"), at(Tier::Module(3), "timeout: 9s"), rule("timeout: 5s")];
    let Plan::Run(run) = plan_as(Harness::Gpugate, &host(), &rules) else { panic!() };
    assert_eq!(run.timeout.unwrap().as_secs(), 2);
}

#[test]
fn verdicts_follow_from_outcomes() {
    use Outcome::{Interrupted, NotRun, Passed, Skipped};
    let failed = |text: &str| Outcome::Failed(Failure::Fail, text.into());
    let (known, lenient) =
        ("xfail(bug: A-1, matches: known)", "xfail(bug: A-1, matches: known, strict: false)");
    let cases = [
        ("gpus: 1", vec![], None, Verdict::Fail),
        ("gpus: 1", vec![Passed, Skipped("no".into())], None, Verdict::Skip),
        ("gpus: 1", vec![Skipped("no".into())], Some("FAULT"), Verdict::Fail),
        (known, vec![Passed], None, Verdict::UnexpectedPass),
        (known, vec![Passed, failed("the known bug")], None, Verdict::Xfail),
        (known, vec![failed("known"), failed("new")], None, Verdict::Fail),
        (known, vec![Outcome::Failed(Failure::Crash, "known".into())], None, Verdict::Fail),
        (known, vec![NotRun("known".into())], None, Verdict::Fail),
        (known, vec![Interrupted], None, Verdict::Fail),
        (lenient, vec![Passed], None, Verdict::Pass),
        (lenient, vec![failed("new")], None, Verdict::Fail),
        ("xfail(bug: A-1, matches: FAULT)", vec![Passed], Some("FAULT"), Verdict::Xfail),
        ("expect_fault", vec![Passed], Some("FAULT"), Verdict::Pass),
        ("expect_fault", vec![failed("Error: FAULT")], Some("FAULT"), Verdict::Pass),
        ("expect_fault", vec![failed("wrong sum")], Some("FAULT"), Verdict::Fail),
        ("expect_fault", vec![Passed], None, Verdict::Fail),
    ];
    for (marker, outcomes, fault, verdict) in cases {
        let Plan::Run(run) = plan(&host(), &[marker]) else { panic!() };
        let attempt = Attempt { outcomes, fault: fault.map(Into::into) };
        assert_eq!(
            judge(&run, &run.placements[0], &attempt).verdict,
            verdict,
            "{marker} {attempt:?}"
        );
    }
}

/// So many H100s, on a host where nvcc is there, is missing, or was never looked for.
fn h100s(count: usize, nvcc: Option<bool>) -> Machine {
    let mut machine = Machine::builtin(if count == 0 { "no-gpu" } else { "h100" }).unwrap();
    machine.devices = machine.devices.iter().cycle().take(count).cloned().collect();
    nvcc.into_iter().for_each(|has| machine.facts.set("tool('nvcc')".parse().unwrap(), has));
    machine
}

fn guarded(guards: Guards<'_>, here: &Machine, markers: &[&str], recheck: bool) -> Plan {
    let rules = Vec::from_iter(markers.iter().map(|text| rule(text)));
    let rules = Vec::from_iter(&rules);
    let planner = Planner { machine: here, names: &Names::default(), harness: Harness::Gpugate };
    let plan = if recheck { planner.recheck(&rules) } else { planner.plan(&rules) };
    guards.apply(plan, &planner, (&"demo".into(), "test"), &rules)
}

#[test]
fn a_lane_permits_only_the_skips_that_it_is_known_to_have() {
    let (with, without, unread) = (h100s(1, Some(true)), h100s(1, Some(false)), h100s(1, None));
    let (none, two, two_unread) = (h100s(0, None), h100s(2, Some(true)), h100s(2, None));
    let stack = Stack::Broken { cause: "cuInit gave 803".into(), fix: "reboot".into() };
    let (broken, unprobed) = (Machine { stack, ..none.clone() }, Machine::new(Stack::Unprobed));
    let mut unlike = two.clone();
    unlike.devices[1] = Machine::builtin("t4").unwrap().devices.remove(0);
    const NVCC: &str = "requires: tool('nvcc')";
    // The lane's machine, this machine, the markers, and the plan here.
    let cases: &[(&Machine, &Machine, &[&str], &str)] = &[
        (&with, &with, &[NVCC], "0"),
        (&with, &without, &[NVCC], "refuse"),
        (&with, &unread, &[NVCC], "undecided"),
        (&without, &with, &[NVCC], "0"),
        (&without, &without, &[NVCC], "skip"),
        (&without, &unread, &[NVCC], "undecided"),
        (&unread, &with, &[NVCC], "0"),
        (&unread, &without, &[NVCC], "refuse"),
        (&unread, &unread, &[NVCC], "undecided"),
        // An unread fact does no harm where another rule settles the skip.
        (&unread, &without, &[NVCC, "gpus: 2"], "skip"),
        (&unread, &without, &["skip(when: !tool('nvcc'), reason: slow)"], "refuse"),
        (&unread, &without, &["skip(when: !tool('nvcc'), bug: A-1)"], "skip"),
        (&with, &none, &[], "refuse"),
        (&none, &none, &[], "skip"),
        (&broken, &none, &[], "refuse"),
        (&unprobed, &none, &[], "refuse"),
        (&with, &broken, &[], "refuse"),
        // Tests that take as many devices as there are.
        (&two, &with, &[], "0"),
        (&two, &with, &["each_gpu"], "refuse"),
        (&two, &with, &["gpus: 1.."], "refuse"),
        (&with, &two, &["each_gpu"], "0|1"),
        (&two, &unlike, &["each_gpu", "requires: gpu.sm >= 9.0"], "refuse"),
        (&unlike, &with, &["each_gpu", "requires: gpu.sm >= 9.0"], "0"),
        (&two, &unlike, &["each_gpu", "skip(when: gpu.sm < 8.0, bug: A-1)"], "0"),
        (&two_unread, &two, &["each_gpu", NVCC], "0|1"),
        (&two_unread, &with, &["each_gpu", NVCC], "refuse"),
    ];
    for (row, (saved, here, markers, expected)) in cases.iter().enumerate() {
        let lane = Lane::of("ci", (*saved).clone());
        let plan = guarded(Guards { expect: None, lane: Some(&lane) }, here, markers, false);
        assert_eq!(gist(plan), *expected, "row {row}: {markers:?}");
    }

    // A recheck would take the test's failure for a skip that is still needed.
    let lane = Lane::of("ci", with);
    let (guards, skip) =
        (Guards { expect: None, lane: Some(&lane) }, "skip(when: !tool('nvcc'), reason: slow)");
    assert_eq!(gist(guarded(guards, &without, &[skip], true)), "refuse");
}

#[test]
fn an_expectation_that_is_undecided_is_not_met() {
    let expect = "tool('nvcc')".parse().unwrap();
    for (nvcc, markers, expected) in [
        (Some(true), "gpus: 1", "0"),
        (Some(false), "gpus: 1", "refuse"),
        (None, "gpus: 1", "refuse"),
        (None, "gpus: 2", "refuse"),
        (None, "gpus: 0", ""),
    ] {
        let guards = Guards { expect: Some(&expect), lane: None };
        assert_eq!(gist(guarded(guards, &h100s(1, nvcc), &[markers], false)), expected, "{nvcc:?}");
    }
}

#[test]
fn a_test_that_worked_in_its_lane_must_be_seen_to_work() {
    let measured = |launches| Activity::Measured { launches, copies: 0, peak_memory: Size(0) };
    for (worked, activity, expected) in [
        ("test", Some(measured(1)), Verdict::Pass),
        ("test", Some(measured(0)), Verdict::Fail),
        ("test", Some(Activity::Unwatched("no CUPTI".into())), Verdict::Fail),
        ("test", None, Verdict::Fail),
        ("another", Some(measured(0)), Verdict::Pass),
    ] {
        let worked = Some([("demo".into(), [worked.to_owned()].into())].into());
        let suite = Some(LaneSuite { worked, ..LaneSuite::default() });
        let lane = Lane { suite, ..Lane::of("ci", host()) };
        let guards = Guards { expect: None, lane: Some(&lane) };
        let Plan::Run(run) = guarded(guards, &host(), &[], false) else { panic!() };
        let mut judgement = Judgement::PLAIN_PASS;
        judgement.require_work(&run, activity.as_ref());
        assert_eq!(judgement.verdict, expected, "{activity:?}");
    }
}

#[rustfmt::skip]
const MARKERS: &[&str] = &[
    "requires: gpu.egl", "requires: gpu.sm >= 8.0", "requires: wsl", "gpus: 2", "gpus: 1..", "peers",
    "each_gpu", "skip(when: gpu.sm < 8.0, reason: old)", "skip(bug: A-1, when: gpu.egl)", "threads: 2",
    "threads: 5", "max_threads: 3", "timeout: 1s", "timeout: 2s", "xfail(bug: A-2)", "xfail(bug: A-3)",
];

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_order_of_rules_never_matters(markers in prop::sample::subsequence(MARKERS, 0..7).prop_shuffle()) {
        let reversed: Vec<&str> = markers.iter().rev().copied().collect();
        match (plan(&host(), &markers), plan(&host(), &reversed)) {
            (Plan::Run(a), Plan::Run(b)) => prop_assert_eq!(a, b),
            (Plan::Skip(a), Plan::Skip(b)) => prop_assert_eq!(a.bug, b.bug),
            (a, b) => prop_assert_eq!(gist(a), gist(b)),
        }
    }
}
