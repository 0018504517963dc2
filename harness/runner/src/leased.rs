//! The devices that this process holds contexts on.

use std::cell::Cell;
use std::sync::{OnceLock, RwLock};
use std::time::{Duration, Instant};

use gpugate_capabilities::driver::{Contexts, CudaError, DeviceGauge, DeviceId, WorkCounter};
use gpugate_capabilities::probe::cupti_folders;
use gpugate_engine::protocol::LeasedDevice;

use crate::device::{Device, LazyMachine};

/// `CUDA_ERROR_DEVICE_UNAVAILABLE`: in EXCLUSIVE_PROCESS mode, the last holder is still leaving.
const DEVICE_UNAVAILABLE: i32 = 46;
const LEAVING_TAKES: Duration = Duration::from_secs(3);

static CURRENT: RwLock<Option<&'static LeasedDevices>> = RwLock::new(None);

thread_local! {
    static HAS_ENTERED: Cell<bool> = const { Cell::new(false) };
}

/// The devices of a process that runs bodies.
pub(crate) struct LeasedDevices {
    pub machine: &'static LazyMachine,
    pub devices: Vec<Device>,
    pub ids: Vec<DeviceId>,
    /// None if there is no device.
    pub contexts: Option<Contexts>,
    /// Whatever came of starting to count the devices' work, if that was asked for.
    pub counter: Option<Result<WorkCounter, String>>,
    gauges: OnceLock<Option<Vec<DeviceGauge>>>,
}

impl LeasedDevices {
    /// Creates a context on each device. The result is never dropped, since bodies may keep a `Gpu`
    /// in a static.
    pub fn open(
        machine: &'static LazyMachine,
        leased: &[LeasedDevice],
        counts_work: bool,
    ) -> Result<&'static Self, CudaError> {
        let counter =
            (counts_work && !leased.is_empty()).then(|| WorkCounter::start(&cupti_folders()));
        let ids = Vec::from_iter(leased.iter().map(|device| device.id));
        let began = Instant::now();
        let contexts = loop {
            match (!ids.is_empty()).then(|| Contexts::open(&ids)).transpose() {
                Err(e)
                    if e.code() == Some(DEVICE_UNAVAILABLE) && began.elapsed() < LEAVING_TAKES =>
                {
                    std::thread::sleep(Duration::from_millis(50));
                }
                opened => break opened?,
            }
        };
        let describe = |contexts: &Contexts| {
            let device = |(at, leased): (usize, &LeasedDevice)| Device {
                machine,
                index: leased.index,
                ordinal: contexts.ordinal(at),
                uuid: leased.id.mask_entry(),
            };
            leased.iter().enumerate().map(device).collect()
        };
        let devices = contexts.as_ref().map(describe).unwrap_or_default();
        Ok(Box::leak(Box::new(Self {
            machine,
            devices,
            ids,
            contexts,
            counter,
            gauges: OnceLock::new(),
        })))
    }

    /// The most that this process holds on any one of the devices, unless NVML does not show that.
    pub fn own_memory(&self) -> Option<u64> {
        let open = || self.ids.iter().map(|&id| DeviceGauge::open(id).ok()).collect();
        let held = |gauge: &DeviceGauge| {
            let own = gauge.processes().into_iter().find(|p| p.pid == std::process::id());
            own.map(|process| process.bytes)
        };
        let each: Option<Vec<_>> =
            self.gauges.get_or_init(open).as_ref()?.iter().map(held).collect();
        each?.into_iter().max()
    }

    /// The devices of the running test.
    pub fn current() -> Option<&'static Self> {
        *CURRENT.read().expect("no holder panics")
    }

    /// Makes these the devices of every test from now on.
    pub fn lend_to_all(&'static self) {
        *CURRENT.write().expect("no holder panics") = Some(self);
    }

    /// Makes these the running test's devices for as long as `test` takes.
    pub fn lend_to<T>(&'static self, test: impl FnOnce() -> T) -> T {
        self.lend_to_all();
        let result = test();
        *CURRENT.write().expect("no holder panics") = None;
        result
    }

    /// Makes the first device's context current, once for each thread: a body may switch to
    /// another context, and must not be switched back.
    pub fn enter(&self) -> Result<(), CudaError> {
        match &self.contexts {
            Some(contexts) if !HAS_ENTERED.replace(true) => contexts.make_current(0),
            _ => Ok(()),
        }
    }
}
