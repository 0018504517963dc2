//! One leased device, as a body sees it.

use std::fmt;
use std::sync::OnceLock;

use gpugate_capabilities::{Fact, Machine, Value};
use gpugate_engine::MachineView;

/// The machine and the named conditions. Most bodies ask for neither, so they are parsed on need.
pub(crate) struct LazyMachine {
    json: Vec<u8>,
    parsed: OnceLock<MachineView>,
}

impl LazyMachine {
    /// It is never freed, since bodies may keep a `Gpu` in a static.
    pub fn leak(json: Vec<u8>) -> &'static Self {
        Box::leak(Box::new(Self { json, parsed: OnceLock::new() }))
    }

    pub fn view(&self) -> &MachineView {
        self.parsed.get_or_init(|| serde_json::from_slice(&self.json).expect("the engine wrote it"))
    }

    fn get(&self) -> &Machine {
        &self.view().machine
    }
}

/// One leased device.
pub struct Device {
    pub(crate) machine: &'static LazyMachine,
    /// Its index in the machine.
    pub(crate) index: usize,
    pub(crate) ordinal: usize,
    pub(crate) uuid: String,
}

impl Device {
    /// Its number for CUDA in this process.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// Its UUID, as `GPU-…` or `MIG-…`. Find it in NVML by this, never by its ordinal.
    pub fn uuid(&self) -> &str {
        &self.uuid
    }

    /// Its name, as CUDA gives it.
    pub fn name(&self) -> &str {
        self.machine.get().devices[self.index].name()
    }

    /// Its compute capability, as major and minor.
    ///
    /// # Panics
    /// If that could not be read.
    pub fn sm(&self) -> (u32, u32) {
        let Some(Value::Version(sm)) = self.fact("gpu.sm") else { self.lacks("gpu.sm") };
        (sm.part(0), sm.part(1))
    }

    /// Its memory, in bytes.
    ///
    /// # Panics
    /// If that could not be read.
    pub fn memory(&self) -> u64 {
        let Some(Value::Size(size)) = self.fact("gpu.memory") else { self.lacks("gpu.memory") };
        size.0
    }

    /// The place of this very GPU in the list from `eglQueryDevicesEXT`, if it is there.
    pub fn egl_index(&self) -> Option<usize> {
        self.fact("gpu.egl_index")?.as_int()?.try_into().ok()
    }

    /// The value of a fact of this device or its host, if it has one. A fact that is costly to
    /// read, such as `lib.nvrtc`, has one only if some condition in this binary names it.
    ///
    /// # Panics
    /// If there is no fact of this name.
    #[track_caller]
    pub fn fact(&self, name: &str) -> Option<Value> {
        let fact: Fact = name.parse().unwrap_or_else(|error| panic!("{error}"));
        self.machine.get().reading(&fact, Some(self.index)).value().cloned()
    }

    fn lacks(&self, name: &'static str) -> ! {
        panic!("{name} {}", self.machine.get().reading(&Fact::known(name), Some(self.index)))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device")
            .field("ordinal", &self.ordinal)
            .field("name", &self.name())
            .finish()
    }
}
