//! `cuInit`, the mask, and questions about devices.

use std::cmp::Reverse;
use std::ffi::{c_int, c_uint};
use std::sync::OnceLock;

use gpugate_scenario::{EventKind, Gpu, Mig, MigInstance, Uuid, attribute};

use crate::call::{Out, SCENARIO, STATE, Status, TextOut, play, put};

pub const INVALID_VALUE: c_int = 1;
const NOT_INITIALIZED: c_int = 3;
pub const STUB_LIBRARY: c_int = 34;
const NO_DEVICE: c_int = 100;
const INVALID_DEVICE: c_int = 101;
pub const NOT_SUPPORTED: c_int = 801;

/// What CUDA calls a device: a whole GPU, or a MIG instance.
#[derive(Clone, Copy)]
pub struct Device {
    /// Its place in CUDA's order with no mask.
    pub number: usize,
    pub gpu: &'static Gpu,
    instance: Option<&'static MigInstance>,
}

impl Device {
    pub fn uuid(&self) -> Uuid {
        self.instance.map_or(self.gpu.uuid, |instance| instance.uuid)
    }

    pub fn memory(&self) -> u64 {
        self.instance.map_or(self.gpu.memory, |instance| instance.memory)
    }

    pub fn attribute(&self, number: c_int) -> Option<c_int> {
        match self.instance {
            Some(instance) if number == attribute::MULTIPROCESSOR_COUNT => {
                Some(instance.multiprocessors)
            }
            _ => self.gpu.attributes.get(&number).copied(),
        }
    }

    fn is_named_by(&self, entry: &str) -> bool {
        let starts = |prefix, uuid: Uuid| {
            entry.strip_prefix(prefix).is_some_and(|rest| uuid.to_string().starts_with(rest))
        };
        entry.parse() == Ok(self.number)
            || starts("GPU-", self.gpu.uuid)
            || self.instance.is_some_and(|instance| starts("MIG-", instance.uuid))
    }
}

pub fn unmasked() -> Vec<Device> {
    let mut gpus: Vec<&Gpu> = SCENARIO.gpus.iter().filter(|gpu| !gpu.lost).collect();
    if std::env::var("CUDA_DEVICE_ORDER").as_deref() != Ok("PCI_BUS_ID") {
        gpus.sort_by_key(|gpu| Reverse(gpu.attributes.get(&attribute::MULTIPROCESSOR_COUNT)));
    }
    let devices = gpus.into_iter().flat_map(|gpu| match &gpu.mig {
        Mig::Enabled(instances) => instances.iter().map(|instance| (gpu, Some(instance))).collect(),
        _ => vec![(gpu, None)],
    });
    devices.enumerate().map(|(number, (gpu, instance))| Device { number, gpu, instance }).collect()
}

/// The mask ends at its first entry that names no one GPU, and a repeated entry spoils it all.
fn masked(all: &[Device], mask: &str) -> Status<Vec<Device>> {
    let mut shown: Vec<Device> = Vec::new();
    for entry in mask.split(',') {
        let mut named = all.iter().filter(|device| device.is_named_by(entry.trim()));
        let Some(device) = named.next() else { break };
        if named.any(|other| other.gpu.uuid != device.gpu.uuid) {
            break;
        }
        if shown.iter().any(|other| other.number == device.number) {
            return Err(INVALID_DEVICE);
        }
        shown.push(*device);
    }
    Ok(shown)
}

fn visible() -> Status<Vec<Device>> {
    let mut devices = unmasked();
    if let Ok(mask) = std::env::var("CUDA_VISIBLE_DEVICES") {
        devices = masked(&devices, &mask)?;
    }
    // A process gets one MIG instance at most, and then nothing else.
    if let Some(&instance) = devices.iter().find(|device| device.instance.is_some()) {
        devices = vec![instance];
    }
    if devices.is_empty() { Err(NO_DEVICE) } else { Ok(devices) }
}

/// The process that called `cuInit`, and what it found.
static INIT: OnceLock<(u32, Status<Vec<Device>>)> = OnceLock::new();

pub fn init() -> Status<&'static [Device]> {
    let (_, found) = INIT.get_or_init(|| {
        // A process that outlives its test finds the state gone, and has nobody to tell.
        let _ = STATE.log(EventKind::Init, None);
        (std::process::id(), visible())
    });
    found.as_ref().map_err(|code| *code)?;
    devices()
}

pub fn devices() -> Status<&'static [Device]> {
    match INIT.get() {
        Some((pid, Ok(devices))) if *pid == std::process::id() => Ok(devices),
        _ => Err(NOT_INITIALIZED),
    }
}

pub fn device(ordinal: c_int) -> Status<Device> {
    let device = *devices()?.get(ordinal as usize).ok_or(INVALID_DEVICE)?;
    play(&device.gpu.faults, "")?;
    Ok(device)
}

exports! {
    fn cuInit(flags: c_uint) {
        if flags == 0 { init().map(drop) } else { Err(INVALID_VALUE) }
    }

    fn cuDriverGetVersion(version: Out<c_int>) {
        put(version, SCENARIO.cuda_version)
    }

    fn cuDeviceGetCount(count: Out<c_int>) {
        put(count, devices()?.len() as c_int)
    }

    fn cuDeviceGet(handle: Out<c_int>, ordinal: c_int) {
        device(ordinal)?;
        put(handle, ordinal)
    }

    fn cuDeviceGetName(name: TextOut, capacity: c_int, ordinal: c_int) {
        let device = device(ordinal)?;
        let profile = if device.instance.is_some() { " MIG 1g.20gb" } else { "" };
        name.put(capacity as usize, format!("{}{profile}", device.gpu.name).as_bytes());
        Ok(())
    }

    fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, ordinal: c_int) {
        put(uuid, device(ordinal)?.gpu.uuid.0)
    }

    fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, ordinal: c_int) {
        put(uuid, device(ordinal)?.uuid().0)
    }

    fn cuDeviceTotalMem_v2(bytes: Out<usize>, ordinal: c_int) {
        put(bytes, device(ordinal)?.memory() as usize)
    }

    fn cuDeviceGetAttribute(value: Out<c_int>, number: c_int, ordinal: c_int) {
        let device = device(ordinal)?;
        for faults in [&SCENARIO.faults, &device.gpu.faults] {
            play(faults, &format!("({number})"))?;
        }
        put(value, device.attribute(number).ok_or(INVALID_VALUE)?)
    }

    fn cuDeviceCanAccessPeer(reachable: Out<c_int>, from: c_int, to: c_int) {
        let distinct = device(from)?.number != device(to)?.number;
        put(reachable, (distinct && SCENARIO.peer_access).into())
    }

    fn cuGreenCtxCreate() {
        Err(NOT_SUPPORTED)
    }
}
