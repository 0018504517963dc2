//! The CUDA driver API, after `cuda.h`. Handles are held as integers of a pointer's size.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use super::library::{Plain, Result, output, outputs, text};
use super::{Library, Uuid};

pub const FILE: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

pub const INVALID_VALUE: c_int = 1;
pub const OUT_OF_MEMORY: c_int = 2;
pub const STUB_LIBRARY: c_int = 34;
pub const NO_DEVICE: c_int = 100;
pub const INVALID_DEVICE: c_int = 101;

// These are `CUdevice_attribute`s.
pub const INTEGRATED: c_int = 18;
pub const MEMORY_POOLS_SUPPORTED: c_int = 115;

/// A `CUdevice`.
#[derive(Debug, Clone, Copy)]
pub struct DeviceHandle(c_int);

/// A `CUcontext` that this process has retained.
#[derive(Debug, Clone, Copy)]
pub struct ContextHandle(usize);

/// A `CUmemoryPool` that the driver gave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pool(usize);

/// A `CUmemPool_attribute` whose value is a `T`.
pub struct PoolAttribute<T>(c_int, std::marker::PhantomData<T>);

const fn pool_attribute<T>(number: c_int) -> PoolAttribute<T> {
    PoolAttribute(number, std::marker::PhantomData)
}

pub const POOL_REUSE_POLICIES: [PoolAttribute<c_int>; 3] =
    [pool_attribute(1), pool_attribute(2), pool_attribute(3)];
pub const POOL_RELEASE_THRESHOLD: PoolAttribute<u64> = pool_attribute(4);
pub const POOL_RESERVED: PoolAttribute<u64> = pool_attribute(5);
pub const POOL_USED: PoolAttribute<u64> = pool_attribute(7);

entry_points!(Calls {
    fn cuInit(flags: c_uint);
    fn cuDriverGetVersion(version: *mut c_int);
    fn cuDeviceGetCount(count: *mut c_int);
    fn cuDeviceGet(device: *mut c_int, ordinal: c_int);
    fn cuDeviceGetName(name: *mut [u8; 256], length: c_int, device: c_int);
    fn cuDeviceGetUuid(uuid: *mut [u8; 16], device: c_int);
    fn cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: c_int);
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: c_int);
    fn cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int);
    fn cuDeviceCanAccessPeer(reachable: *mut c_int, device: c_int, peer: c_int);
    fn cuDevicePrimaryCtxRetain(context: *mut usize, device: c_int);
    fn cuDevicePrimaryCtxRelease_v2(device: c_int);
    fn cuDevicePrimaryCtxGetState(device: c_int, flags: *mut c_uint, active: *mut c_int);
    fn cuCtxSetCurrent(context: usize);
    fn cuCtxGetId(context: usize, id: *mut u64);
    fn cuCtxSynchronize();
    fn cuCtxGetLimit(value: *mut usize, limit: c_int);
    fn cuCtxGetCacheConfig(config: *mut c_int);
    fn cuCtxDisablePeerAccess(peer: usize);
    fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    fn cuDeviceGetMemPool(pool: *mut usize, device: c_int);
    fn cuMemPoolGetAttribute(pool: usize, attribute: c_int, value: *mut c_void);
    fn cuMemPoolTrimTo(pool: usize, keep: usize);
    fn cuMemAlloc_v2(address: *mut u64, bytes: usize);
    fn cuMemcpyDtoH_v2(host: *mut u32, device: u64, bytes: usize);
    fn cuModuleLoadData(module: *mut usize, image: *const c_char);
    fn cuModuleGetFunction(function: *mut usize, module: usize, name: *const c_char);
    fn cuLaunchKernel(
        function: usize, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
        stream: usize, arguments: *const *const c_void, extra: *const c_void
    );
});

/// The loaded driver.
pub struct Cuda {
    pub library: Library,
    calls: Calls,
}

impl Cuda {
    pub fn load(file: &str) -> Result<Self> {
        Library::open(file).map(|library| Self { library, calls: Calls::find(library) })
    }

    pub fn init(&self) -> Result<()> {
        // SAFETY: no pointer is passed.
        unsafe { self.calls.cuInit(0) }.check()
    }

    /// As 1000 times the major version plus 10 times the minor. Needs no `init`.
    pub fn version(&self) -> Result<c_int> {
        // SAFETY: `out` points to an int.
        output(|out| unsafe { self.calls.cuDriverGetVersion(out) })
    }

    /// The devices, by ordinal.
    pub fn devices(&self) -> Result<Vec<DeviceHandle>> {
        // SAFETY: `out` points to an int.
        let count = output(|out| unsafe { self.calls.cuDeviceGetCount(out) })?;
        // SAFETY: `out` points to a `CUdevice`, which is an int.
        let device = |ordinal| output(|out| unsafe { self.calls.cuDeviceGet(out, ordinal) });
        (0..count).map(|ordinal| device(ordinal).map(DeviceHandle)).collect()
    }

    pub fn name(&self, device: DeviceHandle) -> Result<String> {
        // SAFETY: `out` points to as many bytes as the length says.
        text(|out| unsafe { self.calls.cuDeviceGetName(out, 256, device.0) })
    }

    /// A MIG instance's own UUID, where the driver can give it.
    pub fn uuid(&self, device: DeviceHandle) -> Result<Uuid> {
        // SAFETY: `out` points to a `CUuuid`, which is 16 bytes.
        let bytes = output(|out| unsafe {
            let older = || self.calls.cuDeviceGetUuid(out, device.0);
            self.calls.cuDeviceGetUuid_v2(out, device.0).or_older(older)
        });
        bytes.map(Uuid::from)
    }

    /// The UUID of the whole GPU, even for a MIG instance.
    pub fn physical_uuid(&self, device: DeviceHandle) -> Result<Uuid> {
        // SAFETY: as for `uuid`.
        output(|out| unsafe { self.calls.cuDeviceGetUuid(out, device.0) }).map(Uuid::from)
    }

    pub fn total_memory(&self, device: DeviceHandle) -> Result<usize> {
        // SAFETY: `out` points to a `size_t`.
        output(|out| unsafe { self.calls.cuDeviceTotalMem_v2(out, device.0) })
    }

    pub fn attribute(&self, device: DeviceHandle, number: c_int) -> Result<c_int> {
        // SAFETY: `out` points to an int.
        output(|out| unsafe { self.calls.cuDeviceGetAttribute(out, number, device.0) })
    }

    pub fn reaches(&self, device: DeviceHandle, peer: DeviceHandle) -> Result<bool> {
        // SAFETY: `out` points to an int.
        Ok(output(|out| unsafe { self.calls.cuDeviceCanAccessPeer(out, device.0, peer.0) })? != 0)
    }

    pub fn retain(&self, device: DeviceHandle) -> Result<ContextHandle> {
        // SAFETY: `out` points to a handle.
        output(|out| unsafe { self.calls.cuDevicePrimaryCtxRetain(out, device.0) })
            .map(ContextHandle)
    }

    pub fn release(&self, device: DeviceHandle) -> Result<()> {
        // SAFETY: no pointer is passed.
        unsafe { self.calls.cuDevicePrimaryCtxRelease_v2(device.0) }.check()
    }

    /// The primary context's flags, or `None` if it is not active.
    pub fn primary_flags(&self, device: DeviceHandle) -> Result<Option<c_uint>> {
        // SAFETY: the pointers are to an unsigned int and an int.
        let (flags, active) = outputs(|flags, active| unsafe {
            self.calls.cuDevicePrimaryCtxGetState(device.0, flags, active)
        })?;
        Ok((active != 0).then_some(flags))
    }

    pub fn set_current(&self, context: ContextHandle) -> Result<()> {
        // SAFETY: a primary context's handle stays valid, even through a reset.
        unsafe { self.calls.cuCtxSetCurrent(context.0) }.check()
    }

    pub fn context_id(&self, context: ContextHandle) -> Result<u64> {
        // SAFETY: the handle is valid, and `out` points to an unsigned long long.
        output(|out| unsafe { self.calls.cuCtxGetId(context.0, out) })
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: no pointer is passed.
        unsafe { self.calls.cuCtxSynchronize() }.check()
    }

    pub fn limit(&self, limit: c_int) -> Result<usize> {
        // SAFETY: `out` points to a `size_t`.
        output(|out| unsafe { self.calls.cuCtxGetLimit(out, limit) })
    }

    pub fn cache_config(&self) -> Result<c_int> {
        // SAFETY: `out` points to a `CUfunc_cache`, which is an int.
        output(|out| unsafe { self.calls.cuCtxGetCacheConfig(out) })
    }

    pub fn disable_peer_access(&self, peer: ContextHandle) -> Result<()> {
        // SAFETY: the handle is valid.
        unsafe { self.calls.cuCtxDisablePeerAccess(peer.0) }.check()
    }

    /// The free and the total bytes of the current context's device.
    pub fn memory_info(&self) -> Result<(usize, usize)> {
        // SAFETY: both pointers are to a `size_t`.
        outputs(|free, total| unsafe { self.calls.cuMemGetInfo_v2(free, total) })
    }

    pub fn current_pool(&self, device: DeviceHandle) -> Result<Pool> {
        // SAFETY: `out` points to a handle.
        output(|out| unsafe { self.calls.cuDeviceGetMemPool(out, device.0) }).map(Pool)
    }

    pub fn pool_attribute<T: Plain>(&self, pool: Pool, attribute: PoolAttribute<T>) -> Result<T> {
        // SAFETY: the handle is the driver's, and `T` is the attribute's type.
        output(|out: *mut T| unsafe {
            self.calls.cuMemPoolGetAttribute(pool.0, attribute.0, out.cast())
        })
    }

    /// Has one thread of a kernel compute a word from `input`, in the current context. What this
    /// allocates stays until the process ends.
    ///
    /// # Safety
    /// The kernel must take a pointer and a 32-bit word, and write nothing but one word there.
    pub unsafe fn compute(&self, ptx: &CStr, kernel: &CStr, input: u32) -> Result<u32> {
        // SAFETY: the texts end in zeros, each output has the type that the call writes, and the
        // caller vouches for the kernel's parameters.
        unsafe {
            let module = output(|out| self.calls.cuModuleLoadData(out, ptx.as_ptr()))?;
            let function =
                output(|out| self.calls.cuModuleGetFunction(out, module, kernel.as_ptr()))?;
            let address = output(|out| self.calls.cuMemAlloc_v2(out, 4))?;
            let arguments = [(&raw const address).cast(), (&raw const input).cast()];
            let none = std::ptr::null();
            self.calls
                .cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, arguments.as_ptr(), none)
                .check()?;
            output(|out| self.calls.cuMemcpyDtoH_v2(out, address, 4))
        }
    }

    pub fn trim(&self, pool: Pool) -> Result<()> {
        // SAFETY: the handle is the driver's.
        unsafe { self.calls.cuMemPoolTrimTo(pool.0, 0) }.check()
    }
}
