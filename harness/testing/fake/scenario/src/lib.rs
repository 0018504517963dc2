//! The machine that the fake driver plays, and the state that its processes share. The tests write a
//! [`Scenario`], and the fake reads it.

mod gpu;
mod state;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use gpu::{Gpu, Mig, MigInstance, Uuid, attribute};
pub use state::{Event, EventKind, Incident, LiveContext, State};

/// The variable that names the scenario file. The shared state lies beside that file.
pub const SCENARIO_VARIABLE: &str = "FAKE_DRIVER_SCENARIO";

/// What a call does in place of its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// Returns this code.
    Error(i32),
    /// Never returns.
    Hang,
    /// Kills the process with SIGSEGV.
    Crash,
    /// Reports success and writes no output.
    Unwritten,
}

/// Faults by call name. A name without its `_v2` covers every version, and
/// `cuDeviceGetAttribute(89)` covers one attribute.
pub type Faults = BTreeMap<String, Fault>;

/// One of the three libraries that the fake stands in for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Library {
    /// `libcuda.so.1`
    Cuda,
    /// `libnvidia-ml.so.1`
    Nvml,
    /// `libEGL.so.1`
    Egl,
}

/// An entry in EGL's device list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EglDevice {
    /// The GPU at this place in [`Scenario::gpus`].
    Gpu(usize),
    /// Mesa's software renderer.
    Software,
    /// Another maker's GPU.
    Foreign,
}

/// A machine for the fake driver to play.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scenario {
    /// In PCI order, which is NVML's. CUDA puts the fastest first.
    pub gpus: Vec<Gpu>,
    /// What NVML gives as the driver's version.
    pub driver_version: String,
    /// What `cuDriverGetVersion` gives, such as 13000.
    pub cuda_version: i32,
    /// EGL's device list. By default it is every GPU in PCI order.
    pub egl: Option<Vec<EglDevice>>,
    /// Whether the GPUs reach each other's memory.
    pub peer_access: bool,
    /// How long a context takes to create. Like the driver, the fake creates one at a time.
    pub context_delay: Duration,
    /// How many clients a device takes under MPS.
    pub most_mps_clients: usize,
    /// Whether a device's free memory falls as the host caches files, as an integrated GPU's does.
    pub counts_cached_files: bool,
    /// Calls that misbehave for every device.
    pub faults: Faults,
    /// Libraries that cannot be loaded.
    pub missing_libraries: BTreeSet<Library>,
    /// Libraries left to the host, such as Mesa's EGL.
    pub real_libraries: BTreeSet<Library>,
    /// Entry points that no library has.
    pub missing_symbols: BTreeSet<String>,
    /// Library files that behave as the CUDA toolkit's stubs do, such as `libcuda.so.1`.
    pub stubs: BTreeSet<String>,
    /// Further library files, such as `libnvrtc.so.12`, with the version that each reports.
    pub software: BTreeMap<String, [i32; 3]>,
    /// Files that the host seems to have, such as `/dev/nvidia0`, with their text.
    pub host_files: BTreeMap<String, String>,
}

impl Scenario {
    /// A working driver with these GPUs, in PCI order. Each gets a UUID and a bus of its own.
    pub fn of(gpus: impl IntoIterator<Item = Gpu>) -> Self {
        Self {
            gpus: gpus.into_iter().zip(0..).map(|(gpu, slot)| gpu.in_slot(slot)).collect(),
            driver_version: "580.65.06".into(),
            cuda_version: 13000,
            egl: None,
            peer_access: true,
            context_delay: Duration::ZERO,
            most_mps_clients: 48,
            counts_cached_files: false,
            faults: Faults::new(),
            missing_libraries: BTreeSet::new(),
            real_libraries: BTreeSet::new(),
            missing_symbols: BTreeSet::new(),
            stubs: BTreeSet::new(),
            software: BTreeMap::new(),
            host_files: BTreeMap::new(),
        }
    }

    /// One H100.
    pub fn h100() -> Self {
        Self::gpus(1)
    }

    /// One T4.
    pub fn t4() -> Self {
        Self::of([Gpu::t4()])
    }

    /// A Jetson Orin.
    pub fn orin() -> Self {
        let gpu = Gpu {
            nvml_name: Some(b"Orin (nvgpu)".to_vec()),
            uuid_prefix: String::new(),
            ..Gpu::model("Orin", (8, 7), 15_657, 8)
        };
        Self::of([gpu.attribute(attribute::INTEGRATED, 1)])
            .failing("nvmlDeviceGetVirtualizationMode", 3)
            .host_file("/proc/device-tree/compatible", "nvidia,p3767-0000\0nvidia,tegra234\0")
    }

    /// `count` H100s that reach each other's memory.
    pub fn gpus(count: usize) -> Self {
        Self::of(vec![Gpu::h100(); count])
    }

    /// A T4 and an H100, with no peer access. The H100 is CUDA's device 0, and NVML's and EGL's 1.
    pub fn unequal_pair() -> Self {
        Self::of([Gpu::t4(), Gpu::h100()]).peer_access(false)
    }

    /// No GPU and no driver.
    pub fn no_gpu() -> Self {
        Self::gpus(0).without(Library::Cuda).without(Library::Nvml).without(Library::Egl)
    }

    /// Makes `call` misbehave.
    pub fn fault(mut self, call: &str, fault: Fault) -> Self {
        self.faults.insert(call.into(), fault);
        self
    }

    /// Makes `call` return `code`.
    pub fn failing(self, call: &str, code: i32) -> Self {
        self.fault(call, Fault::Error(code))
    }

    /// Makes a library impossible to load.
    pub fn without(mut self, library: Library) -> Self {
        self.missing_libraries.insert(library);
        self
    }

    /// Leaves a library to the host.
    pub fn real(mut self, library: Library) -> Self {
        self.real_libraries.insert(library);
        self
    }

    /// Removes an entry point, as in an older driver.
    pub fn without_symbol(mut self, symbol: &str) -> Self {
        self.missing_symbols.insert(symbol.into());
        self
    }

    /// Makes the library file of this name a stub.
    pub fn stub(mut self, file: &str) -> Self {
        self.stubs.insert(file.into());
        self
    }

    /// Adds a toolkit library under the name `file`.
    pub fn software(mut self, file: &str, version: [i32; 3]) -> Self {
        self.software.insert(file.into(), version);
        self
    }

    /// Adds a file to the host. [`is_host_sign`] says which paths can be faked.
    pub fn host_file(mut self, path: &str, text: &str) -> Self {
        assert!(is_host_sign(path), "the fake does not intercept {path}");
        self.host_files.insert(path.into(), text.into());
        self
    }

    /// Sets EGL's device list.
    pub fn egl(mut self, devices: impl IntoIterator<Item = EglDevice>) -> Self {
        self.egl = Some(devices.into_iter().collect());
        self
    }

    /// Sets whether the GPUs reach each other's memory.
    pub fn peer_access(mut self, reachable: bool) -> Self {
        self.peer_access = reachable;
        self
    }

    /// Sets how long a context takes to create.
    pub fn context_delay(mut self, delay: Duration) -> Self {
        self.context_delay = delay;
        self
    }

    /// Sets a CUDA attribute on every GPU.
    pub fn attribute(mut self, attribute: i32, value: i32) -> Self {
        self.gpus = self.gpus.into_iter().map(|gpu| gpu.attribute(attribute, value)).collect();
        self
    }

    /// Puts every GPU in the compute mode EXCLUSIVE_PROCESS.
    pub fn exclusive_process(self) -> Self {
        self.attribute(attribute::COMPUTE_MODE, attribute::EXCLUSIVE_PROCESS)
    }
}

/// Whether `path` is one of the files that tell of a GPU, WSL or Tegra. A preloaded fake shows the
/// scenario's files at these paths, and hides the host's own.
pub fn is_host_sign(path: &str) -> bool {
    const PREFIXES: [&str; 8] = [
        "/dev/nvidia",
        "/dev/nvgpu",
        "/dev/nvhost",
        "/dev/dxg",
        "/usr/lib/wsl/",
        "/etc/nv_tegra_release",
        "/proc/device-tree/compatible",
        "/proc/sys/kernel/osrelease",
    ];
    PREFIXES.iter().any(|prefix| path.starts_with(prefix))
}
