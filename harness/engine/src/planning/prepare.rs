//! Reads the lists, probes the machine, plans each test and records the plans.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::time::Duration;

use gpugate_capabilities::driver::DeviceId;
use gpugate_capabilities::probe::{self, Probe};
use gpugate_capabilities::{Device, Fact, Machine, Stack, Value};
use gpugate_rules::{
    ExpectedFailure, Failure, FreshReason, Guards, Harness, Lane, Manifest, Marker, Plan, Planner,
    Rule, Test,
};

use super::peaks::PeakFile;
use super::suite::{Nesting, PlannedSuite, PlannedTest, Suite, SuiteDevice, TestCounts};
use super::{recording, shared_probe};
use crate::error::{Error, Result};
use crate::lease::queue::Slots;
use crate::project::{Settings, Workers, Workspace};
use crate::protocol::BuildStamp;
use crate::run::{RunFolder, RunId};
use crate::run_path::RunPath;
use crate::sanitizer::Sanitizer;
use crate::scheduler::Sharing;
use crate::{lists, variable};

/// Each context may have this much of a device's memory to itself and its test.
const MEMORY_PER_SLOT: u64 = 2 << 30;
const MAX_SLOTS: u64 = 16;
/// `CU_COMPUTEMODE_EXCLUSIVE_PROCESS`.
const EXCLUSIVE_PROCESS: Value = Value::Int(3);
/// The driver creates one context at a time, so many workers at once take a while.
const LEAST_START_LIMIT: Duration = Duration::from_secs(30);

/// What is to be planned, and for which run.
pub(crate) struct Planning<'a> {
    pub program: &'a Path,
    pub package_folder: &'a Path,
    pub manifest: &'a Manifest,
    pub nesting: Nesting,
    /// The run to record the plans in. A listing that is part of no run is not recorded.
    pub recorded_in: Option<&'a RunId>,
    pub folder: Option<&'a RunFolder>,
}

/// Plans every test. `read_custom_facts` adds to the machine those of the facts that the binary's
/// own functions define, each within the time limit.
pub(crate) fn prepare(
    planning: &Planning<'_>,
    read_custom_facts: impl FnOnce(&Suite, &mut Machine, &BTreeSet<Fact>, Duration) -> Result<()>,
) -> Result<PlannedSuite> {
    let workspace = match std::env::var_os("NEXTEST_WORKSPACE_ROOT") {
        Some(root) => Workspace::at(root.into())?,
        None => Workspace::around(planning.package_folder)?,
    };
    plan_in(&workspace, planning, read_custom_facts).inspect_err(|error| {
        // `gpugate run` seals its own failures. Any other run would leave no trace of this one.
        if let Some(run) = planning.recorded_in.filter(|_| !is_gpugate_run()) {
            recording::failure(&workspace, run, &planning.manifest.binary, error);
        }
    })
}

fn is_gpugate_run() -> bool {
    std::env::var_os(variable::RUN).is_some()
}

fn plan_in(
    workspace: &Workspace,
    planning: &Planning<'_>,
    read_custom_facts: impl FnOnce(&Suite, &mut Machine, &BTreeSet<Fact>, Duration) -> Result<()>,
) -> Result<PlannedSuite> {
    let Planning { manifest, nesting, recorded_in, folder, .. } = *planning;
    let mut settings = Settings::from_env()?;
    let skiplist = lists::for_binary(workspace, manifest)?;
    let (binary, harness) = (&manifest.binary, manifest.harness);
    let mut rules = Vec::from_iter(manifest.tests.iter().map(|test| skiplist.rules(binary, test)));
    if nesting == Nesting::InsideTest {
        // The guards are for the whole machine, and this binary sees only its parent's devices.
        (settings.expect, settings.lane) = (None, None);
        // Its exit status is all that its parent learns, so no failure may be excused here.
        let excuses = |rule: &Rule| match rule.marker {
            Marker::Xfail { .. } | Marker::Flaky { .. } => true,
            Marker::Skip { .. } => settings.recheck,
            _ => false,
        };
        rules.iter_mut().for_each(|rules| rules.retain(|rule| !excuses(rule)));
    }
    let lane = settings.lane.as_deref().map(|name| workspace.lane_for_run(name)).transpose()?;
    settings.activity |= lane.as_ref().is_some_and(Lane::watches_activity);

    let (names, expect) = (&workspace.config.conditions, settings.expect.as_ref());
    let mut needed = manifest.needed_facts(&rules, expect, names).map_err(Error::Input)?;
    let planner = Planner { machine: &Machine::new(Stack::Unprobed), names, harness };
    // `gpugate run` always records the stack, since that tells `skiplist update` whether a plain
    // test failed for want of a driver or because of a broken one.
    if is_gpugate_run() || lane.is_some() || rules.iter().any(|it| planner.is_gpu_test(it)) {
        needed.insert(Fact::known("cuda"));
    }
    let run_path = RunPath::of([planning.program]);
    let probe = shared_probe::read(run_path.clone(), folder, &needed, settings.probe_timeout)?;
    let mut suite = Suite {
        binary: binary.clone(),
        harness,
        stamp: BuildStamp::of(planning.program)?,
        run_path,
        devices: describe_devices(&probe, &workspace.config.workers),
        machine_json: String::new(),
        counts: TestCounts::default(),
        keep_env: workspace.config.workers.keep_env.iter().map(|it| it.get_ref().clone()).collect(),
        lock_folder: folder.map(|folder| folder.path.clone()),
        threads_per_test: settings.threads_per_test,
        iterations: settings.iterations,
        start_limit: settings.probe_timeout.max(LEAST_START_LIMIT),
        device_wait: settings.device_wait,
        activity: settings.activity && nesting == Nesting::TopLevel,
        sanitizer: None,
        peaks: None,
        nesting,
        records: None,
    };
    let mut machine = probe.machine;
    if let Some(build) = needed.get(&Fact::known("build")) {
        let reading = match harness {
            Harness::Gpugate | Harness::DropIn => probe::build_of_this_program(),
            Harness::Foreign => probe::build_of(planning.program, &workspace.root),
        };
        machine.facts.set(build.clone(), reading);
    }
    if let Some(tool) = settings.sanitizer {
        machine.facts.set(Fact::known("sanitizer"), true);
        machine.facts.set(Fact::known("sanitizer.tool"), Value::Text(tool.to_string()));
    }
    suite.set_machine(&machine, names);
    if needed.iter().any(|fact| fact.custom_name().is_some()) {
        read_custom_facts(&suite, &mut machine, &needed, settings.probe_timeout)?;
        suite.set_machine(&machine, names);
    }

    // Only now, since a record file starts with the suite, and the facts' workers came before that.
    suite.records = recorded_in.map(|run| workspace.new_record_file(run));
    // The tool follows a body's children by itself.
    let tool = settings.sanitizer.filter(|_| nesting == Nesting::TopLevel);
    suite.sanitizer = tool.map(Sanitizer::find).transpose()?;
    let sizes = Vec::from_iter(suite.devices.iter().map(|device| device.slots.memory));
    let peak_file = PeakFile::new(&workspace.usual_output(), binary, &sizes);
    let saved = lane.iter().filter_map(|lane| lane.peaks.get(binary)).flatten();
    let mut peaks = HashMap::<_, _>::from_iter(saved.map(|(test, peak)| (test.clone(), peak.0)));
    peaks.extend(peak_file.read());
    suite.peaks = (tool.is_none() && settings.threads_per_test.get() == 1).then_some(peak_file);

    let planner = Planner { machine: &machine, names, harness };
    let guards = Guards { expect, lane: lane.as_ref() };
    let plan_test = |(index, (test, rules)): (usize, (&Test, &Vec<&Rule>))| {
        let plan = if settings.recheck { planner.recheck(rules) } else { planner.plan(rules) };
        let is_alone = |rule: &&Rule| matches!(rule.marker, Marker::Exclusive | Marker::LeakCheck);
        let mut plan = guards.apply(plan, &planner, (binary, &test.name), rules);
        let expects_panic = test.expected_panic.is_some();
        let asks_for_nothing = matches!(&plan, Plan::Run(run) if run.asks_for_nothing());
        if let (Plan::Run(run), Some(tool)) = (&mut plan, tool) {
            run.timeout = run.timeout.map(|limit| limit.saturating_mul(tool.slowdown()));
        }
        if let Plan::Run(run) = &mut plan {
            // Under MPS a fault reaches every process on the device.
            let mut devices = run.placements.iter().flat_map(|placement| &placement.devices);
            run.exclusive |= run.expect_fault && devices.any(|&at| has_mps(&machine.devices[at]));
        }
        PlannedTest {
            // A finding can be pinned on a test only if no other runs in its process meanwhile.
            is_unmarked: harness != Harness::Gpugate && asks_for_nothing && tool.is_none(),
            known_peak: peaks.get(&test.name).copied().unwrap_or(0),
            expects_panic,
            sharing: sharing(&plan, harness, expects_panic),
            name: test.name.clone(),
            index,
            is_tagged: rules.iter().any(|rule| is_alone(rule) && rule.when.is_none()),
            ignored: test.ignored_under(rules).map(str::to_owned),
            has_ignore_attribute: test.ignored.is_some(),
            plan,
        }
    };
    let mut tests = Vec::from_iter(manifest.tests.iter().zip(&rules).enumerate().map(plan_test));
    tests.sort_by(|a, b| a.name.cmp(&b.name));
    if let Some(pair) = tests.windows(2).find(|pair| pair[0].name == pair[1].name) {
        return Err(Error::Input(format!("two tests are named `{}`", pair[0].name)));
    }
    suite.count(tests.iter().filter(|test| !test.is_listed_as_ignored()));
    // If no test says that a guard is unmet, the binary must. `gpugate run` says so once for all.
    let fails = |test: &PlannedTest| test.ignored.is_none() && matches!(test.plan, Plan::Refuse(_));
    let is_said = is_gpugate_run() || tests.iter().any(fails);
    if !is_said && let Some(text) = guards.missing_gpu(&machine).or_else(|| guards.unmet(&planner))
    {
        return Err(Error::Input(text));
    }
    let planned = PlannedSuite { suite, tests };
    if let Some(run) = recorded_in {
        recording::plans(&planned, run, settings.lane, machine)?;
    }
    Ok(planned)
}

/// Which tests one with this plan may share a worker with.
fn sharing(plan: &Plan, harness: Harness, expects_panic: bool) -> Sharing {
    let Plan::Run(run) = plan else { return Sharing::Warm };
    let xfails = || run.placements.iter().flat_map(|placement| &placement.xfails);
    let is_precise = |expected: &ExpectedFailure| {
        expected.matches.is_some() && expected.outcome == Some(Failure::Fail)
    };
    // A plain test that has no device may still use one, which its worker could not check.
    if run.isolated || harness != Harness::Gpugate && run.placements[0].devices.is_empty() {
        Sharing::Fresh(FreshReason::Isolated)
    } else if !xfails().all(|xfail| is_precise(&xfail.expected)) {
        Sharing::Fresh(FreshReason::VagueXfail)
    } else if expects_panic || xfails().next().is_some() {
        Sharing::ExpectedFailures
    } else {
        Sharing::Warm
    }
}

fn has_mps(device: &Device) -> bool {
    device.facts.value("gpu.mps_enabled") == Some(&Value::Bool(true))
}

fn describe_devices(probe: &Probe, workers: &Workers) -> Vec<SuiteDevice> {
    let describe = |(index, &id): (usize, &DeviceId)| {
        let device = &probe.machine.devices[index];
        let memory = device.memory().map_or(0, |size| size.0);
        let admits_one = match has_mps(device) {
            // One test's fault would fail its neighbours.
            true => !workers.share_under_mps,
            false => device.facts.value("gpu.compute_mode") == Some(&EXCLUSIVE_PROCESS),
        };
        let count = if admits_one { 1 } else { (memory / MEMORY_PER_SLOT).clamp(1, MAX_SLOTS) };
        let slots = Slots { device: id.uuid.hex(), count: count as usize, memory };
        let has_nvml = probe.machine.facts.value("nvml") == Some(&Value::Bool(true));
        SuiteDevice { id, label: probe.machine.device_label(index), slots, has_nvml }
    };
    probe.ids.iter().enumerate().map(describe).collect()
}
