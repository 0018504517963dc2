//! The handle that a body gets on its devices.

use std::fmt;
use std::ops::Deref;

use gpugate_capabilities::{Condition, Fact, Scope, Truth, Value};

use crate::body::{Stage, copies, panics};

/// The devices leased to the running test. It stands for the first of them, whose primary
/// context is current on every thread that runs the body.
#[derive(Clone, Copy)]
pub struct Gpu {
    stage: &'static Stage,
    copy: Option<usize>,
}

/// One leased device.
pub struct Device {
    pub(crate) world: &'static crate::suite::World,
    /// Its index in the machine.
    pub(crate) index: usize,
    pub(crate) ordinal: usize,
    pub(crate) uuid: String,
}

/// The running test's [`Gpu`], for a fixture, a helper, or a thread that the body started.
/// It makes the first device's context current on a thread that asks for the first time.
///
/// # Panics
/// If no test is running.
pub fn gpu() -> Gpu {
    let stage = Stage::current().expect("`gpugate::gpu()` works only while a `#[gpu_test]` runs");
    if let Err(error) = stage.enter() {
        panic!("cannot make the leased context current: {error}");
    }
    Gpu { stage, copy: copies::index() }
}

/// Decides a condition that `holds!` has checked.
#[track_caller]
pub fn holds(text: &str) -> bool {
    let stage = gpu().stage;
    let condition: Condition = text.parse().expect("`holds!` checked it at compile time");
    let (machine, names) = stage.world.get();
    let devices: Vec<Option<usize>> = match stage.devices.first() {
        Some(device) => vec![Some(device.index)],
        None => machine.viewpoints().collect(),
    };
    let scopes = devices.into_iter().map(|device| Scope { machine, device, names });
    match scopes.map(|scope| (condition.decide(scope), scope)).max_by_key(|(truth, _)| *truth) {
        Some((Truth::Undecided, scope)) => {
            panics::inexcusably(format!("undecided: {}", condition.explain(scope)))
        }
        best => best.is_some_and(|(truth, _)| truth == Truth::True),
    }
}

impl Gpu {
    /// Every leased device.
    pub fn devices(&self) -> &'static [Device] {
        &self.stage.devices
    }

    /// Which of the body's copies this is, from 0.
    ///
    /// # Panics
    /// If there are several copies, and this handle was asked for on a thread that runs none.
    pub fn thread_index(&self) -> usize {
        let only = (self.thread_count() == 1).then_some(0);
        self.copy.or(only).expect("this thread runs no copy of the body: pass it the body's `Gpu`")
    }

    /// How many copies of the body run at once.
    pub fn thread_count(&self) -> usize {
        copies::count()
    }

    /// Waits until every copy that still runs has come here. If one of them fails or skips
    /// instead, the others end too.
    pub fn barrier(&self) {
        copies::barrier();
    }
}

impl Deref for Gpu {
    type Target = Device;

    #[track_caller]
    fn deref(&self) -> &Device {
        self.devices().first().expect("this test has `gpus = 0`, and so no device")
    }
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
        self.world.get().0.devices[self.index].name()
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
        self.world.get().0.reading(&fact, Some(self.index)).value().cloned()
    }

    fn lacks(&self, name: &'static str) -> ! {
        panic!("{name} {}", self.world.get().0.reading(&Fact::known(name), Some(self.index)))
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

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("devices", &self.devices()).field("copy", &self.copy).finish()
    }
}
