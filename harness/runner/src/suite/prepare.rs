//! Plans a binary's tests: reads the lists, probes the machine, and records the plans.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use gpugate_capabilities::probe::Probe;
use gpugate_capabilities::{FormatVersion, Machine, Stack, Value};
use gpugate_engine::{Error, RecordFile, Result, RunFolder, RunId, Settings, Workspace, lists};
use gpugate_rules::{
    Guards, Manifest, Marker, PlanRecord, Planned, Planner, Record, Rule, SuiteRecord,
};

use super::{DeviceInfo, Header, Row, Stamp, Suite, World, custom_facts, shared_probe};
use crate::pool::Pool;

/// Each context may have this much of a device's memory to itself and its test.
const MEMORY_PER_SLOT: u64 = 2 << 30;
const MAX_SLOTS: u64 = 16;
/// `CU_COMPUTEMODE_EXCLUSIVE_PROCESS`.
const EXCLUSIVE_PROCESS: Value = Value::Int(3);
/// The driver creates one context at a time, so many workers at once take a while.
const LEAST_START_LIMIT: Duration = Duration::from_secs(30);

/// A test binary.
pub(crate) trait Source {
    /// Its file.
    fn program(&self) -> &Path;
    /// The folder of its package.
    fn package_folder(&self) -> PathBuf;
    fn manifest(&self) -> Result<Manifest>;
}

/// The run that a suite is planned for.
pub(crate) struct Survey<'a> {
    pub run: &'a RunId,
    pub folder: Option<&'a RunFolder>,
    pub keeps_records: bool,
    /// Whether a body started this binary.
    pub is_nested: bool,
}

pub(crate) fn prepare(
    source: &dyn Source,
    manifest: &Manifest,
    survey: &Survey<'_>,
) -> Result<Suite> {
    let mut settings = Settings::from_env()?;
    if survey.is_nested {
        // The guards were for the whole machine, and it sees only its parent's devices.
        (settings.expect, settings.lane) = (None, None);
    }
    let workspace = match std::env::var_os("NEXTEST_WORKSPACE_ROOT") {
        Some(root) => Workspace::at(root.into())?,
        None => Workspace::around(&source.package_folder())?,
    };
    let names = &workspace.config.conditions;
    let lane = settings.lane.as_deref().map(|name| workspace.lane(name)).transpose()?;
    let skiplist = lists::for_binary(&workspace, manifest)?;
    let (binary, harness) = (&manifest.binary, manifest.harness);
    let mut rules: Vec<Vec<&Rule>> =
        manifest.tests.iter().map(|t| skiplist.rules(binary, t)).collect();
    if survey.is_nested {
        // Its exit status is all that its parent learns, so no failure may be excused here.
        let excuses = |rule: &Rule| match rule.marker {
            Marker::Xfail { .. } | Marker::Flaky { .. } => true,
            Marker::Skip { .. } => settings.recheck,
            _ => false,
        };
        rules.iter_mut().for_each(|rules| rules.retain(|rule| !excuses(rule)));
    }

    let needed =
        manifest.needed_facts(&rules, settings.expect.as_ref(), names).map_err(Error::Input)?;
    let planner = Planner { machine: &Machine::new(Stack::Unprobed), names, harness };
    // `gpugate run` always records the stack, since that tells `skiplist update` whether a plain
    // test failed for want of a driver or because of a broken one.
    let needs_gpu = std::env::var_os(gpugate_engine::variable::RUN).is_some()
        || needed.iter().any(|fact| fact.spec().group.concerns_gpu())
        || rules.iter().any(|rules| planner.is_gpu_test(rules));
    let wanted = needed.iter().cloned().collect();
    let probe = shared_probe::read(survey.folder, wanted, needs_gpu, settings.probe_timeout)?;
    let mut header = Header {
        binary: binary.clone(),
        stamp: Stamp::of(source.program())?,
        devices: describe_devices(&probe),
        world: World::to_json(&probe.machine, names),
        gpu_tests: 0,
        is_count_exact: false,
        threads_per_test: settings.threads_per_test,
        iterations: settings.iterations,
        start_limit: settings.probe_timeout.max(LEAST_START_LIMIT),
        is_nested: survey.is_nested,
        records: survey
            .keeps_records
            .then(|| RecordFile::path(&workspace.output(&settings), survey.run)),
    };
    let mut machine = probe.machine;
    if needed.iter().any(|fact| fact.custom_name().is_some()) {
        let pool = Pool::local(source.program(), true, false)?;
        custom_facts::read(
            &mut machine,
            &needed,
            (&header, &*pool),
            survey.folder,
            settings.probe_timeout,
        )?;
        header.world = World::to_json(&machine, names);
    }

    let planner = Planner { machine: &machine, names, harness };
    let guards = Guards { expect: settings.expect.as_ref(), lane: lane.as_ref() };
    let row = |(index, (test, rules)): (usize, (&gpugate_rules::Test, &Vec<&Rule>))| {
        let plan = if settings.recheck { planner.recheck(rules) } else { planner.plan(rules) };
        let is_alone = |rule: &&Rule| matches!(rule.marker, Marker::Exclusive | Marker::LeakCheck);
        Row {
            name: test.name.clone(),
            index,
            is_tagged: rules.iter().any(|rule| is_alone(rule) && rule.when.is_none()),
            ignored: test.ignored_under(rules).map(str::to_owned),
            plan: guards.apply(plan, &planner, (binary, &test.name), rules),
        }
    };
    let mut rows: Vec<Row> = manifest.tests.iter().zip(&rules).enumerate().map(row).collect();
    rows.sort_by(|a, b| a.name.cmp(&b.name));
    if let Some(pair) = rows.windows(2).find(|pair| pair[0].name == pair[1].name) {
        return Err(Error::Input(format!("two tests are named `{}`", pair[0].name)));
    }
    header.gpu_tests =
        rows.iter().filter(|row| row.ignored.is_none() && row.takes_device()).count() as u32;
    let suite = Suite { header, rows };
    record(&suite, survey.run, settings.lane, machine)?;
    Ok(suite)
}

fn describe_devices(probe: &Probe) -> Vec<DeviceInfo> {
    let describe = |(index, id): (usize, &gpugate_capabilities::driver::DeviceId)| {
        let device = &probe.machine.devices[index];
        let memory = device.memory().map_or(0, |size| size.0);
        let admits_one = device.facts.value("gpu.compute_mode") == Some(&EXCLUSIVE_PROCESS)
            && device.facts.value("gpu.mps_enabled") != Some(&Value::Bool(true));
        let slots = if admits_one { 1 } else { (memory / MEMORY_PER_SLOT).clamp(1, MAX_SLOTS) };
        let label = probe.machine.device_label(index);
        DeviceInfo { id: id.clone(), label, memory, slot_count: slots as usize }
    };
    probe.ids.iter().enumerate().map(describe).collect()
}

/// nextest starts no process for a skipped test, so skips are recorded here or nowhere.
fn record(suite: &Suite, run: &RunId, lane: Option<String>, machine: Machine) -> Result<()> {
    let Some(path) = &suite.header.records else { return Ok(()) };
    let binary = &suite.header.binary;
    let first = Record::Suite(SuiteRecord {
        format: FormatVersion,
        run: run.id.clone(),
        time: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs()),
        binary: binary.clone(),
        lane,
        machine,
    });
    let plans = suite.rows.iter().map(|row| {
        let plan = Planned::of(&row.plan, row.ignored.as_deref());
        Record::Plan(PlanRecord { binary: binary.clone(), test: row.name.clone(), plan })
    });
    RecordFile::open(path)?.append([first].into_iter().chain(plans))
}
