//! NVML, after `nvml.h`. Every call here only reads.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int, c_uint};

use super::library::{Result, Status, output, text};
use super::{CallFailure, DeviceId, DriverError, Library, Uuid};

pub const FILE: &str = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };

pub const NOT_SUPPORTED: c_int = 3;
pub const NOT_FOUND: c_int = 6;
pub const DRIVER_NOT_LOADED: c_int = 9;
pub const VERSION_MISMATCH: c_int = 18;

/// An `nvmlDevice_t` that NVML gave.
#[derive(Clone, Copy)]
pub struct NvmlHandle(usize);

/// An `nvmlEventSet_t` that NVML gave.
#[derive(Clone, Copy)]
pub struct EventSet(usize);

/// `nvmlEventTypeXidCriticalError`.
const XID_EVENTS: u64 = 8;

/// An `nvmlProcessInfo_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ProcessInfo {
    pub pid: c_uint,
    /// `u64::MAX` where the driver does not know, as under WDDM.
    pub used_memory: u64,
    instance_ids: [c_uint; 2],
}

/// More processes than a device is ever asked to hold.
const MAX_PROCESSES: usize = 256;

entry_points!(Calls {
    fn nvmlInit_v2();
    fn nvmlSystemGetDriverVersion(version: *mut [u8; 80], length: c_uint);
    fn nvmlDeviceGetCount_v2(count: *mut c_uint);
    fn nvmlDeviceGetHandleByIndex_v2(index: c_uint, device: *mut usize);
    fn nvmlDeviceGetHandleByUUID(uuid: *const c_char, device: *mut usize);
    fn nvmlDeviceGetComputeRunningProcesses_v3(device: usize, count: *mut c_uint, all: *mut ProcessInfo);
    fn nvmlDeviceGetMPSComputeRunningProcesses_v3(device: usize, count: *mut c_uint, all: *mut ProcessInfo);
    fn nvmlEventSetCreate(set: *mut usize);
    fn nvmlDeviceRegisterEvents(device: usize, types: u64, set: usize);
    fn nvmlEventSetWait_v2(set: usize, device_type_data_instances: *mut [u64; 4], milliseconds: c_uint);
    fn nvmlDeviceGetUUID(device: usize, uuid: *mut [u8; 96], length: c_uint);
    fn nvmlDeviceGetName(device: usize, name: *mut [u8; 96], length: c_uint);
    fn nvmlDeviceGetMemoryInfo(device: usize, total_free_used: *mut [u64; 3]);
    fn nvmlDeviceGetMigMode(device: usize, current: *mut c_uint, pending: *mut c_uint);
    fn nvmlDeviceGetMaxMigDeviceCount(device: usize, count: *mut c_uint);
    fn nvmlDeviceGetMigDeviceHandleByIndex(device: usize, index: c_uint, instance: *mut usize);
    fn nvmlDeviceGetVirtualizationMode(device: usize, mode: *mut c_uint);
    fn nvmlDeviceGetDriverModel(device: usize, current: *mut c_uint, pending: *mut c_uint);
    fn nvmlDeviceGetDriverModel_v2(device: usize, current: *mut c_uint, pending: *mut c_uint);
});

/// The loaded library.
pub struct Nvml {
    pub library: Library,
    calls: Calls,
}

impl Nvml {
    pub fn load() -> Result<Self> {
        Library::open(FILE).map(|library| Self { library, calls: Calls::find(library) })
    }

    pub fn init(&self) -> Result<()> {
        // SAFETY: no pointer is passed.
        unsafe { self.calls.nvmlInit_v2() }.check()
    }

    pub fn driver_version(&self) -> Result<String> {
        // SAFETY: `out` points to as many bytes as the length says.
        text(|out| unsafe { self.calls.nvmlSystemGetDriverVersion(out, 80) })
    }

    pub fn count(&self) -> Result<c_uint> {
        // SAFETY: `out` points to an unsigned int.
        output(|out| unsafe { self.calls.nvmlDeviceGetCount_v2(out) })
    }

    pub fn handle(&self, index: c_uint) -> Result<NvmlHandle> {
        // SAFETY: `out` points to a handle.
        output(|out| unsafe { self.calls.nvmlDeviceGetHandleByIndex_v2(index, out) })
            .map(NvmlHandle)
    }

    pub fn handle_of(&self, id: DeviceId) -> Result<NvmlHandle> {
        let uuid = CString::new(id.mask_entry()).expect("a UUID holds no zero byte");
        // SAFETY: the text ends in a zero, and `out` points to a handle.
        output(|out| unsafe { self.calls.nvmlDeviceGetHandleByUUID(uuid.as_ptr(), out) })
            .map(NvmlHandle)
    }

    /// The processes that have a context on the device, directly or through MPS.
    pub fn processes(&self, device: NvmlHandle) -> Result<Vec<ProcessInfo>> {
        let list = |call: unsafe fn(&Calls, usize, *mut c_uint, *mut ProcessInfo) -> Status| {
            let unwritten = ProcessInfo { pid: 0, used_memory: u64::MAX, instance_ids: [0; 2] };
            let (mut all, mut count) = ([unwritten; MAX_PROCESSES], MAX_PROCESSES as c_uint);
            // SAFETY: the handle is NVML's, and the array has as many elements as `count` says.
            unsafe { call(&self.calls, device.0, &raw mut count, all.as_mut_ptr()) }.check()?;
            Ok(Vec::from_iter(all.into_iter().take(count as usize).filter(|it| it.pid != 0)))
        };
        let mut processes = list(Calls::nvmlDeviceGetComputeRunningProcesses_v3)?;
        processes
            .extend(list(Calls::nvmlDeviceGetMPSComputeRunningProcesses_v3).unwrap_or_default());
        Ok(processes)
    }

    pub fn uuid(&self, device: NvmlHandle) -> Result<Uuid> {
        // SAFETY: the handle is NVML's, and `out` points to as many bytes as the length says.
        let uuid = text(|out| unsafe { self.calls.nvmlDeviceGetUUID(device.0, out, 96) })?;
        uuid.parse().map_err(|answer: &str| {
            DriverError::new("nvmlDeviceGetUUID", CallFailure::Unexpected(answer.to_owned()))
        })
    }

    pub fn name(&self, device: NvmlHandle) -> Result<String> {
        // SAFETY: as for `uuid`.
        text(|out| unsafe { self.calls.nvmlDeviceGetName(device.0, out, 96) })
    }

    pub fn total_memory(&self, device: NvmlHandle) -> Result<u64> {
        // SAFETY: the handle is NVML's, and an `nvmlMemory_t` is three unsigned long longs.
        Ok(output(|out| unsafe { self.calls.nvmlDeviceGetMemoryInfo(device.0, out) })?[0])
    }

    pub fn free_memory(&self, device: NvmlHandle) -> Result<u64> {
        // SAFETY: as for `total_memory`.
        Ok(output(|out| unsafe { self.calls.nvmlDeviceGetMemoryInfo(device.0, out) })?[1])
    }

    /// A new queue of the device's Xid errors.
    pub fn watch_xids(&self, device: NvmlHandle) -> Result<EventSet> {
        // SAFETY: `out` points to a handle.
        let set = output(|out| unsafe { self.calls.nvmlEventSetCreate(out) })?;
        // SAFETY: both handles are NVML's.
        unsafe { self.calls.nvmlDeviceRegisterEvents(device.0, XID_EVENTS, set) }.check()?;
        Ok(EventSet(set))
    }

    /// The next Xid in the queue, without waiting for one.
    pub fn next_xid(&self, set: EventSet) -> Option<u64> {
        // SAFETY: the handle is NVML's, and an `nvmlEventData_t` is 32 bytes on a 64-bit system,
        // with the Xid in its third 64-bit field.
        output(|out| unsafe { self.calls.nvmlEventSetWait_v2(set.0, out, 0) })
            .ok()
            .map(|event| event[2])
    }

    pub fn current_mig_mode(&self, device: NvmlHandle) -> Result<c_uint> {
        // SAFETY: the handle is NVML's, and both pointers are to unsigned ints.
        output(|out| unsafe { self.calls.nvmlDeviceGetMigMode(device.0, out, &mut 0) })
    }

    pub fn mig_slots(&self, device: NvmlHandle) -> Result<c_uint> {
        // SAFETY: the handle is NVML's, and `out` points to an unsigned int.
        output(|out| unsafe { self.calls.nvmlDeviceGetMaxMigDeviceCount(device.0, out) })
    }

    pub fn mig_instance(&self, device: NvmlHandle, slot: c_uint) -> Result<NvmlHandle> {
        // SAFETY: the handle is NVML's, and `out` points to a handle.
        output(|out| unsafe { self.calls.nvmlDeviceGetMigDeviceHandleByIndex(device.0, slot, out) })
            .map(NvmlHandle)
    }

    pub fn virtualization(&self, device: NvmlHandle) -> Result<c_uint> {
        // SAFETY: the handle is NVML's, and `out` points to an enum, which has an int's size.
        output(|out| unsafe { self.calls.nvmlDeviceGetVirtualizationMode(device.0, out) })
    }

    /// Only the second version of the call knows MCDM.
    pub fn driver_model(&self, device: NvmlHandle) -> Result<c_uint> {
        // SAFETY: the handle is NVML's, and both pointers are to enums.
        output(|out| unsafe {
            let older = || self.calls.nvmlDeviceGetDriverModel(device.0, out, &mut 0);
            self.calls.nvmlDeviceGetDriverModel_v2(device.0, out, &mut 0).or_older(older)
        })
    }
}
