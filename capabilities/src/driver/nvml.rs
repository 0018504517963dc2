//! NVML, after `nvml.h`. Every call here only reads.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_uint};

use super::library::{Result, output, text};
use super::{DriverError, Failure, Library, Uuid};

pub const FILE: &str = if cfg!(windows) { "nvml.dll" } else { "libnvidia-ml.so.1" };

pub const NOT_SUPPORTED: c_int = 3;
pub const NOT_FOUND: c_int = 6;
pub const DRIVER_NOT_LOADED: c_int = 9;
pub const VERSION_MISMATCH: c_int = 18;

/// An `nvmlDevice_t` that NVML gave.
#[derive(Clone, Copy)]
pub struct Handle(usize);

entry_points!(Calls {
    fn nvmlInit_v2();
    fn nvmlSystemGetDriverVersion(version: *mut [u8; 80], length: c_uint);
    fn nvmlDeviceGetCount_v2(count: *mut c_uint);
    fn nvmlDeviceGetHandleByIndex_v2(index: c_uint, device: *mut usize);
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

    pub fn handle(&self, index: c_uint) -> Result<Handle> {
        // SAFETY: `out` points to a handle.
        output(|out| unsafe { self.calls.nvmlDeviceGetHandleByIndex_v2(index, out) }).map(Handle)
    }

    pub fn uuid(&self, device: Handle) -> Result<Uuid> {
        // SAFETY: the handle is NVML's, and `out` points to as many bytes as the length says.
        let uuid = text(|out| unsafe { self.calls.nvmlDeviceGetUUID(device.0, out, 96) })?;
        uuid.parse().map_err(|answer: &str| {
            DriverError::new("nvmlDeviceGetUUID", Failure::Unexpected(answer.to_owned()))
        })
    }

    pub fn name(&self, device: Handle) -> Result<String> {
        // SAFETY: as for `uuid`.
        text(|out| unsafe { self.calls.nvmlDeviceGetName(device.0, out, 96) })
    }

    pub fn total_memory(&self, device: Handle) -> Result<u64> {
        // SAFETY: the handle is NVML's, and an `nvmlMemory_t` is three unsigned long longs.
        Ok(output(|out| unsafe { self.calls.nvmlDeviceGetMemoryInfo(device.0, out) })?[0])
    }

    pub fn current_mig_mode(&self, device: Handle) -> Result<c_uint> {
        // SAFETY: the handle is NVML's, and both pointers are to unsigned ints.
        output(|out| unsafe { self.calls.nvmlDeviceGetMigMode(device.0, out, &mut 0) })
    }

    pub fn mig_slots(&self, device: Handle) -> Result<c_uint> {
        // SAFETY: the handle is NVML's, and `out` points to an unsigned int.
        output(|out| unsafe { self.calls.nvmlDeviceGetMaxMigDeviceCount(device.0, out) })
    }

    pub fn mig_instance(&self, device: Handle, slot: c_uint) -> Result<Handle> {
        // SAFETY: the handle is NVML's, and `out` points to a handle.
        output(|out| unsafe { self.calls.nvmlDeviceGetMigDeviceHandleByIndex(device.0, slot, out) })
            .map(Handle)
    }

    pub fn virtualization(&self, device: Handle) -> Result<c_uint> {
        // SAFETY: the handle is NVML's, and `out` points to an enum, which has an int's size.
        output(|out| unsafe { self.calls.nvmlDeviceGetVirtualizationMode(device.0, out) })
    }

    /// Only the second version of the call knows MCDM.
    pub fn driver_model(&self, device: Handle) -> Result<c_uint> {
        // SAFETY: the handle is NVML's, and both pointers are to enums.
        output(|out| unsafe {
            let older = || self.calls.nvmlDeviceGetDriverModel(device.0, out, &mut 0);
            self.calls.nvmlDeviceGetDriverModel_v2(device.0, out, &mut 0).or_older(older)
        })
    }
}
