//! A binary's tests, planned for this machine.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use gpugate_capabilities::driver::{DeviceId, MASK};
use gpugate_capabilities::{Machine, Names};
use gpugate_rules::{BinaryId, Plan};
use serde::{Deserialize, Serialize};

use crate::lease::queue::Slots;
use crate::protocol::{BuildStamp, LeasedDevice};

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
    pub(crate) stamp: BuildStamp,
    pub(crate) devices: Vec<SuiteDevice>,
    /// A [`MachineView`] as JSON. Most bodies never ask for it, so it is parsed only on need.
    #[serde(skip)]
    pub machine_json: String,
    /// How many of the tests are to run.
    pub(crate) tests_to_run: u32,
    /// How many of those take a device.
    pub(crate) gpu_tests: u32,
    pub(crate) threads_per_test: NonZeroU32,
    pub(crate) iterations: NonZeroU32,
    /// How long a process may take to create its contexts, or to exit.
    pub(crate) start_limit: Duration,
    /// Whether a test's body started this binary.
    pub nesting: Nesting,
    /// Where results go, if anywhere.
    pub(crate) records: Option<PathBuf>,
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
    pub memory: u64,
    pub slots: Slots,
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
    pub plan: Plan,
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
        let tests = Vec::from_iter(tests);
        self.tests_to_run = tests.len() as u32;
        self.gpu_tests = tests.iter().filter(|test| test.takes_device()).count() as u32;
    }

    pub(crate) fn set_machine(&mut self, machine: &Machine, names: &Names) {
        let view = MachineView { machine: machine.clone(), names: names.clone() };
        self.machine_json = serde_json::to_string(&view).expect("a machine is plain data");
    }

    /// The devices of these indices.
    pub fn identify(&self, devices: &[usize]) -> Vec<LeasedDevice> {
        devices.iter().map(|&index| LeasedDevice { index, id: self.devices[index].id }).collect()
    }

    /// Has `command` see just these devices, in this order.
    pub(crate) fn confine(&self, command: &mut Command, devices: &[usize]) {
        if !devices.is_empty() && !devices.iter().copied().eq(0..self.devices.len()) {
            let entries = devices.iter().map(|&index| self.devices[index].id.mask_entry());
            command.env(MASK, entries.collect::<Vec<_>>().join(","));
        }
    }
}
