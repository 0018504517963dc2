//! A binary's tests, planned for this machine.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use gpugate_capabilities::driver::{DeviceId, MASK};
use gpugate_capabilities::{Machine, Names};
use gpugate_rules::{BinaryId, Harness, Plan, Record};
use serde::{Deserialize, Serialize};

use super::peaks::PeakFile;
use crate::error::Result;
use crate::lease::queue::Slots;
use crate::monitor::Monitor;
use crate::project::RecordFile;
use crate::protocol::{BuildStamp, LeasedDevice};
use crate::run_path::RunPath;
use crate::sanitizer::Sanitizer;
use crate::scheduler::Sharing;

/// The tag that lets a nextest override find exclusive tests, since it sees only names.
pub(crate) const EXCLUSIVE_TAG: &str = "exclusive";

/// All of a binary's plans.
pub(crate) struct PlannedSuite {
    pub suite: Suite,
    /// In the order of their names.
    pub tests: Vec<PlannedTest>,
}

/// What a binary's tests have in common in one run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Suite {
    pub(crate) binary: BinaryId,
    pub(crate) harness: Harness,
    pub(crate) stamp: BuildStamp,
    /// Where the binary finds libraries by itself, and so where a probe must look too.
    pub(crate) run_path: RunPath,
    pub(crate) devices: Vec<SuiteDevice>,
    /// A [`MachineView`] as JSON. Most bodies never ask for it, so it is parsed only on need.
    #[serde(skip)]
    pub machine_json: String,
    pub(crate) counts: TestCounts,
    /// The variables that tests may leave changed in a worker.
    pub(crate) keep_env: Vec<String>,
    /// Where the locks of `serial` and the troubles of devices are kept.
    pub(crate) lock_folder: Option<PathBuf>,
    pub(crate) threads_per_test: NonZeroU32,
    pub(crate) iterations: NonZeroU32,
    /// How long a process may take to create its contexts, or to exit.
    pub(crate) start_limit: Duration,
    /// How long a test waits for other programs to free a device.
    pub(crate) device_wait: Duration,
    /// Whether to count what each test gives a device to do.
    pub activity: bool,
    /// What its bodies run under, if anything.
    pub(crate) sanitizer: Option<Sanitizer>,
    /// Where its tests' peaks are kept, unless this run would distort them.
    pub(crate) peaks: Option<PeakFile>,
    /// Whether a test's body started this binary.
    pub nesting: Nesting,
    /// Where results go, if anywhere.
    pub(crate) records: Option<PathBuf>,
}

/// How many tests are to run, unless a filter leaves some out.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct TestCounts {
    /// All that are not [unmarked](PlannedTest::is_unmarked).
    pub marked: u32,
    /// Those that take a device, in warm workers.
    pub warm: u32,
    /// Those that take a device, in the workers for expected failures.
    pub expected_failures: u32,
}

/// What started a test binary.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Nesting {
    /// A runner, or a person.
    TopLevel,
    /// A test's body, whose lease then covers it.
    InsideTest,
}

/// What a body may ask about.
#[derive(Debug, Serialize, Deserialize)]
pub struct MachineView {
    /// The machine, with the facts that this binary needs.
    pub machine: Machine,
    /// The project's named conditions.
    pub names: Names,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SuiteDevice {
    pub id: DeviceId,
    pub label: String,
    pub slots: Slots,
    /// Whether the probe found that NVML works.
    pub has_nvml: bool,
}

impl SuiteDevice {
    /// Its monitor, which the first call starts.
    pub fn monitor(&self) -> Option<Arc<Monitor>> {
        self.has_nvml.then(|| Monitor::of(&self.slots.device, self.id))
    }
}

/// One test's plan.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PlannedTest {
    pub name: String,
    /// Its place in the manifest.
    pub index: usize,
    /// Whether it is exclusive on every machine.
    pub is_tagged: bool,
    /// The reason of its `#[ignore]`.
    pub ignored: Option<String>,
    /// Whether its own harness takes it for ignored, even if an entry has lifted that.
    pub has_ignore_attribute: bool,
    pub plan: Plan,
    /// Whether it is a plain test that no marker or entry has any effect on. Such a test keeps the
    /// isolation that its runner would give it without gpugate.
    pub is_unmarked: bool,
    /// Whether it has a `#[should_panic]` that says which panic.
    pub expects_panic: bool,
    pub sharing: Sharing,
    /// The device memory that it took in an earlier run, or 0 if that was little or is not known.
    pub known_peak: u64,
}

/// One test, as a listing needs it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ListedTest {
    pub name: String,
    pub is_tagged: bool,
    pub is_ignored: bool,
}

impl PlannedTest {
    pub fn is_listed_as_ignored(&self) -> bool {
        self.ignored.is_some() || matches!(self.plan, Plan::Skip(_))
    }

    pub fn takes_device(&self) -> bool {
        matches!(&self.plan, Plan::Run(run) if !run.placements[0].devices.is_empty())
    }

    pub fn listed(&self) -> ListedTest {
        let (name, is_ignored) = (self.name.clone(), self.is_listed_as_ignored());
        ListedTest { name, is_tagged: self.is_tagged, is_ignored }
    }
}

impl Suite {
    /// Counts the tests that are to run.
    pub(crate) fn count<'a>(&mut self, tests: impl Iterator<Item = &'a PlannedTest>) {
        self.counts = TestCounts::default();
        for test in tests.filter(|test| !test.is_unmarked) {
            self.counts.marked += 1;
            match test.sharing {
                Sharing::Warm if test.takes_device() => self.counts.warm += 1,
                Sharing::ExpectedFailures if test.takes_device() => {
                    self.counts.expected_failures += 1
                }
                _ => {}
            }
        }
    }

    /// Appends a record that is not a test's result.
    pub(crate) fn record(&self, record: Record) -> Result<()> {
        self.records.as_deref().map_or(Ok(()), |path| RecordFile::open(path)?.append([record]))
    }

    pub(crate) fn set_machine(&mut self, machine: &Machine, names: &Names) {
        let view = MachineView { machine: machine.clone(), names: names.clone() };
        self.machine_json = serde_json::to_string(&view).expect("a machine is plain data");
    }

    /// The devices of these indices.
    pub fn identify(&self, devices: &[usize]) -> Vec<LeasedDevice> {
        devices.iter().map(|&index| LeasedDevice { index, id: self.devices[index].id }).collect()
    }

    /// These devices, as messages name them.
    pub(crate) fn labels(&self, devices: &[usize]) -> String {
        Vec::from_iter(devices.iter().map(|&index| self.devices[index].label.as_str())).join(", ")
    }

    /// The memory of the smallest of these devices.
    pub(crate) fn least_memory(&self, devices: &[usize]) -> u64 {
        devices.iter().map(|&index| self.devices[index].slots.memory).min().unwrap_or(0)
    }

    /// Has `command` see just these devices, in this order.
    pub(crate) fn confine(&self, command: &mut Command, devices: &[usize]) {
        if !devices.is_empty() && !devices.iter().copied().eq(0..self.devices.len()) {
            let entries = devices.iter().map(|&index| self.devices[index].id.mask_entry());
            command.env(MASK, entries.collect::<Vec<_>>().join(","));
        }
    }
}
