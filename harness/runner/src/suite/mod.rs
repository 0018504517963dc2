//! A binary's tests, planned for this machine.

mod custom_facts;
mod plan_file;
mod prepare;
mod shared_probe;

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, UNIX_EPOCH};

use gpugate_capabilities::driver::DeviceId;
use gpugate_capabilities::{Machine, Names};
use gpugate_engine::{Context, Slots, digest};
use gpugate_rules::{BinaryId, Plan};
pub(crate) use plan_file::PlanFile;
pub(crate) use prepare::{Source, Survey, prepare};
use serde::{Deserialize, Serialize};
pub(crate) use shared_probe::visibility;

/// The tag that lets a nextest override find exclusive tests, since it sees only names.
pub(crate) const EXCLUSIVE: &str = "exclusive";

/// All of a binary's plans.
pub(crate) struct Suite {
    pub header: Header,
    /// In the order of their names.
    pub rows: Vec<Row>,
}

/// What a binary's tests have in common.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Header {
    pub binary: BinaryId,
    pub stamp: Stamp,
    pub devices: Vec<DeviceInfo>,
    /// The machine and the named conditions, for [`World`].
    #[serde(skip)]
    pub world: String,
    /// How many of the tests are to run on a device.
    pub gpu_tests: u32,
    /// Whether that count allows for the caller's filters. nextest keeps its own to itself.
    pub is_count_exact: bool,
    pub threads_per_test: NonZeroU32,
    pub iterations: NonZeroU32,
    /// How long a process may take to create its contexts, or to exit.
    pub start_limit: Duration,
    /// Whether a body started this binary, which then runs under that body's lease.
    pub is_nested: bool,
    /// Where results go, if anywhere.
    pub records: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct DeviceInfo {
    pub id: DeviceId,
    pub label: String,
    pub memory: u64,
    /// How many processes may hold a context on it at once.
    pub slot_count: usize,
}

/// One test's plan.
#[derive(Debug, Clone)]
pub(crate) struct Row {
    pub name: String,
    /// Its place in the registry.
    pub index: usize,
    /// Whether it is exclusive on every machine.
    pub is_tagged: bool,
    /// The reason of its `#[ignore]`.
    pub ignored: Option<String>,
    pub plan: Plan,
}

/// One test, as a listing needs it: its name, whether it is tagged, and whether it is ignored.
pub(crate) type Listed = (String, bool, bool);

impl Row {
    pub fn is_listed_as_ignored(&self) -> bool {
        self.ignored.is_some() || matches!(self.plan, Plan::Skip(_))
    }

    pub fn takes_device(&self) -> bool {
        matches!(&self.plan, Plan::Run(run) if !run.placements[0].devices.is_empty())
    }

    pub fn listed(&self) -> Listed {
        (self.name.clone(), self.is_tagged, self.is_listed_as_ignored())
    }
}

impl DeviceInfo {
    pub fn slots(&self) -> Slots {
        Slots { device: self.id.hex(), count: self.slot_count }
    }
}

impl Header {
    pub fn identify(&self, devices: &[usize]) -> Vec<(usize, DeviceId)> {
        devices.iter().map(|&index| (index, self.devices[index].id.clone())).collect()
    }

    /// Has `command` see just these devices, in this order.
    pub fn confine(&self, command: &mut Command, devices: &[usize]) {
        if !devices.is_empty() && !devices.iter().copied().eq(0..self.devices.len()) {
            let entries = devices.iter().map(|&index| self.devices[index].id.mask_entry());
            command.env("CUDA_VISIBLE_DEVICES", entries.collect::<Vec<_>>().join(","));
        }
    }
}

/// The machine and the named conditions. Most bodies ask for neither, so they are parsed on need.
pub(crate) struct World {
    json: Vec<u8>,
    parsed: OnceLock<(Machine, Names)>,
}

impl World {
    pub fn to_json(machine: &Machine, names: &Names) -> String {
        serde_json::to_string(&(machine, names)).expect("a machine is plain data")
    }

    pub fn from_json(json: Vec<u8>) -> Self {
        Self { json, parsed: OnceLock::new() }
    }

    pub fn get(&self) -> &(Machine, Names) {
        self.parsed.get_or_init(|| serde_json::from_slice(&self.json).expect("`to_json` wrote it"))
    }
}

/// Tells one build of a program from the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp(u64);

impl Stamp {
    pub fn of(program: &Path) -> gpugate_engine::Result<Self> {
        let file = program.metadata().context("find the test binary", program)?;
        let changed = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok(Self(digest((program, file.len(), changed))))
    }

    /// A plan names tests by their place in the registry, which holds for one build only.
    pub fn check_own(self) -> Result<(), String> {
        let own = std::env::current_exe().ok().and_then(|program| Self::of(&program).ok());
        let rebuilt = || "the test binary was rebuilt during the run: run it again".to_owned();
        (own == Some(self)).then_some(()).ok_or_else(rebuilt)
    }
}
