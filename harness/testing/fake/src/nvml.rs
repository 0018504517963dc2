//! NVML, which lists GPUs in PCI order and pays no heed to CUDA's mask.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gpugate_scenario::{Gpu, Incident, LiveContext, Mig, MigInstance};

use crate::call::{Out, SCENARIO, STATE, Status, TextOut, play, put};
use crate::context::os;
use crate::cuda;

const UNINITIALIZED: c_int = 1;
const INVALID_ARGUMENT: c_int = 2;
const NOT_SUPPORTED: c_int = 3;
const NOT_FOUND: c_int = 6;
const INSUFFICIENT_SIZE: c_int = 7;
pub const DRIVER_NOT_LOADED: c_int = 9;
const TIMEOUT: c_int = 10;
const GPU_IS_LOST: c_int = 15;

const MIG_SLOTS: c_uint = 7;

static READY: AtomicBool = AtomicBool::new(false);

fn gpus() -> Status<&'static [Gpu]> {
    if READY.load(Relaxed) { Ok(&SCENARIO.gpus) } else { Err(UNINITIALIZED) }
}

/// A handle holds the GPU's index plus one in its second byte, and a MIG slot plus one in its first.
fn gpu(handle: usize) -> Status<&'static Gpu> {
    let gpu = gpus()?.get((handle >> 8).wrapping_sub(1)).ok_or(INVALID_ARGUMENT)?;
    play(&gpu.faults, "")?;
    if gpu.lost { Err(GPU_IS_LOST) } else { Ok(gpu) }
}

fn instance(handle: usize) -> Status<Option<&'static MigInstance>> {
    let Mig::Enabled(instances) = &gpu(handle)?.mig else { return Ok(None) };
    Ok(instances.iter().find(|instance| instance.slot + 1 == handle as u8))
}

fn uuid_of(handle: usize) -> Status<String> {
    let gpu = gpu(handle)?;
    Ok(match instance(handle)? {
        Some(instance) => format!("MIG-{}", instance.uuid),
        None => format!("{}{}", gpu.uuid_prefix, gpu.uuid),
    })
}

/// An `nvmlProcessInfo_t`.
#[repr(C)]
struct ProcessInfo {
    pid: c_uint,
    used_memory: u64,
    instance_ids: [c_uint; 2],
}

/// An event set: the device that it is for, and how many of that device's Xids it has passed.
type EventSet = Mutex<(usize, usize)>;

/// Its place in CUDA's order with no mask, if CUDA lists it.
fn number_of(handle: usize) -> Status<Option<usize>> {
    let uuid = instance(handle)?.map_or(gpu(handle)?.uuid, |instance| instance.uuid);
    Ok(cuda::unmasked().into_iter().find(|device| device.uuid() == uuid).map(|it| it.number))
}

fn xids(device: usize) -> Status<Vec<u64>> {
    let xid = |incident| if let Incident::Xid(xid) = incident { Some(xid) } else { None };
    Ok(os(STATE.incidents(device))?.into_iter().filter_map(xid).collect())
}

fn contexts_on(handle: usize) -> Status<Vec<LiveContext>> {
    let number = number_of(handle)?;
    let mut contexts = os(STATE.live_contexts())?;
    contexts.retain(|context| Some(context.device) == number);
    Ok(contexts)
}

fn text(out: TextOut, capacity: c_uint, text: &[u8]) -> Status {
    out.put(capacity as usize, text).then_some(()).ok_or(INSUFFICIENT_SIZE)
}

fn driver_model(handle: usize, current: Out<c_uint>, pending: Option<Out<c_uint>>) -> Status {
    let model = gpu(handle)?.driver_model.ok_or(NOT_SUPPORTED)?;
    put(current, model)?;
    pending.map_or(Ok(()), |pending| put(pending, model))
}

exports! {
    fn nvmlInit_v2() {
        READY.store(true, Relaxed);
        Ok(())
    }

    fn nvmlSystemGetDriverVersion(version: TextOut, capacity: c_uint) {
        gpus()?;
        text(version, capacity, SCENARIO.driver_version.as_bytes())
    }

    fn nvmlDeviceGetCount_v2(count: Out<c_uint>) {
        put(count, gpus()?.len() as c_uint)
    }

    fn nvmlDeviceGetHandleByIndex_v2(index: c_uint, out: Out<usize>) {
        let handle = (index as usize + 1) << 8;
        gpu(handle)?;
        put(out, handle)
    }

    fn nvmlDeviceGetHandleByUUID(uuid: *const c_char, out: Out<usize>) {
        // SAFETY: the caller of the entry point vouches for a C string.
        let wanted = unsafe { CStr::from_ptr(uuid) }.to_string_lossy();
        let mut handles = (1..=gpus()?.len()).flat_map(|gpu| (gpu << 8)..=(gpu << 8) + MIG_SLOTS as usize);
        let found = handles.find(|&handle| uuid_of(handle).is_ok_and(|uuid| uuid == wanted));
        put(out, found.ok_or(NOT_FOUND)?)
    }

    fn nvmlDeviceGetComputeRunningProcesses_v3(handle: usize, count: &mut c_uint, out: *mut ProcessInfo) {
        let contexts = contexts_on(handle)?;
        if std::mem::replace(count, contexts.len() as c_uint) < *count {
            return Err(INSUFFICIENT_SIZE);
        }
        for (index, LiveContext { pid, bytes, .. }) in contexts.into_iter().enumerate() {
            let process = ProcessInfo { pid, used_memory: bytes, instance_ids: [c_uint::MAX; 2] };
            // SAFETY: the caller has said that there is room for this many.
            unsafe { out.add(index).write(process) };
        }
        Ok(())
    }

    fn nvmlDeviceGetUUID(handle: usize, out: TextOut, capacity: c_uint) {
        text(out, capacity, uuid_of(handle)?.as_bytes())
    }

    fn nvmlDeviceGetName(handle: usize, out: TextOut, capacity: c_uint) {
        let gpu = gpu(handle)?;
        let name = gpu.nvml_name.as_deref().unwrap_or(gpu.name.as_bytes());
        let profile: &[u8] = if instance(handle)?.is_some() { b" MIG 1g.20gb" } else { b"" };
        text(out, capacity, &[name, profile].concat())
    }

    fn nvmlDeviceGetMemoryInfo(handle: usize, total_free_used: Out<[u64; 3]>) {
        let total = instance(handle)?.map_or(gpu(handle)?.memory, |instance| instance.memory);
        let used = contexts_on(handle)?.iter().map(|context| context.bytes).sum();
        put(total_free_used, [total, total.saturating_sub(used), used])
    }

    fn nvmlEventSetCreate(set: Out<&'static EventSet>) {
        put(set, Box::leak(Box::default()))
    }

    fn nvmlDeviceRegisterEvents(handle: usize, _kinds: u64, set: &EventSet) {
        let device = number_of(handle)?.ok_or(NOT_SUPPORTED)?;
        *set.lock().expect("a panic in the fake aborts") = (device, xids(device)?.len());
        Ok(())
    }

    fn nvmlEventSetWait_v2(set: &EventSet, event: Out<[u64; 4]>, _milliseconds: c_uint) {
        let (device, passed) = &mut *set.lock().expect("a panic in the fake aborts");
        let xid = *xids(*device)?.get(*passed).ok_or(TIMEOUT)?;
        *passed += 1;
        put(event, [0, 8, xid, 0])
    }

    fn nvmlDeviceGetMigMode(handle: usize, current: Out<c_uint>, pending: Out<c_uint>) {
        let mode = match gpu(handle)?.mig {
            Mig::Unsupported => return Err(NOT_SUPPORTED),
            Mig::Disabled => 0,
            Mig::Enabled(_) => 1,
        };
        put(current, mode)?;
        // The pending mode is the opposite, to catch a reader of the wrong one.
        put(pending, 1 - mode)
    }

    fn nvmlDeviceGetMaxMigDeviceCount(handle: usize, count: Out<c_uint>) {
        put(count, if matches!(gpu(handle)?.mig, Mig::Enabled(_)) { MIG_SLOTS } else { 0 })
    }

    fn nvmlDeviceGetMigDeviceHandleByIndex(parent: usize, slot: c_uint, out: Out<usize>) {
        if slot >= MIG_SLOTS {
            return Err(INVALID_ARGUMENT);
        }
        let handle = parent + slot as usize + 1;
        instance(handle)?.ok_or(NOT_FOUND)?;
        put(out, handle)
    }

    fn nvmlDeviceGetVirtualizationMode(handle: usize, mode: Out<c_uint>) {
        put(mode, gpu(handle)?.virtualization)
    }

    fn nvmlDeviceGetDriverModel(handle: usize, current: Out<c_uint>, pending: Option<Out<c_uint>>) {
        driver_model(handle, current, pending)
    }

    fn nvmlDeviceGetDriverModel_v2(handle: usize, current: Out<c_uint>, pending: Option<Out<c_uint>>) {
        driver_model(handle, current, pending)
    }
}
