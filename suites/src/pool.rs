//! Stream-ordered memory pools.
#![allow(unsafe_code)]

use std::sync::Arc;

use anyhow::{Context, Result};
use cudarc::driver::result::{device, mem_pool};
use cudarc::driver::sys::{self, CUmemPool_attribute as Attribute};
use cudarc::driver::{CudaSlice, CudaStream};

use crate::Cuda;

/// A memory pool, and the stream that allocates from it.
pub struct Pool {
    handle: sys::CUmemoryPool,
    stream: Arc<CudaStream>,
    owned: bool,
}

impl Pool {
    /// A new pool, which keeps freed memory until it is trimmed.
    pub fn new(cuda: &Cuda) -> Result<Self> {
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: location(cuda),
            win32SecurityAttributes: std::ptr::null_mut(),
            reserved: [0; _],
        };
        cuda.context().bind_to_thread()?;
        // SAFETY: the properties are complete, and outlive the call.
        let handle = unsafe { mem_pool::create(&properties) }.context("creating a memory pool")?;
        let pool = Self { handle, stream: cuda.stream.clone(), owned: true };
        let (threshold, mut bytes) = (Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
        // SAFETY: the pool is live, and this attribute is a u64.
        unsafe { mem_pool::set_attribute(handle, threshold, (&raw mut bytes).cast()) }?;
        Ok(pool)
    }

    /// The device's default pool, which every thread's cudarc buffers come from.
    pub fn default_of(cuda: &Cuda) -> Result<Self> {
        // SAFETY: the device comes from a live context.
        let handle = unsafe { device::get_default_mem_pool(cuda.context().cu_device()) }?;
        Ok(Self { handle, stream: cuda.stream.clone(), owned: false })
    }

    /// Copies `values` into a buffer from this pool, and waits.
    pub fn upload(&self, values: &[u32]) -> Result<CudaSlice<u32>> {
        self.stream.context().bind_to_thread()?;
        // SAFETY: the pool and stream are live. The slice owns the new allocation, which is filled below.
        let mut buffer = unsafe {
            let address =
                mem_pool::alloc_async(self.handle, size_of_val(values), self.stream.cu_stream())?;
            self.stream.upgrade_device_ptr(address, values.len())
        };
        self.stream.memcpy_htod(values, &mut buffer)?;
        self.stream.synchronize()?;
        Ok(buffer)
    }

    /// Lets kernels on `peer`'s device use this pool's buffers.
    pub fn share_with(&self, peer: &Cuda) -> Result<()> {
        let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let access = sys::CUmemAccessDesc { location: location(peer), flags };
        // SAFETY: the pool is live, and there is one description.
        Ok(unsafe { sys::cuMemPoolSetAccess(self.handle, &access, 1) }.result()?)
    }

    /// The bytes in live buffers, once the stream is idle.
    pub fn used(&self) -> Result<u64> {
        self.counter(Attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
    }

    /// The bytes taken from the device, once the stream is idle.
    pub fn reserved(&self) -> Result<u64> {
        self.counter(Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
    }

    /// Gives all unused memory back to the device.
    pub fn trim(&self) -> Result<()> {
        self.stream.synchronize()?;
        // SAFETY: the pool is live.
        Ok(unsafe { mem_pool::trim_to(self.handle, 0) }?)
    }

    fn counter(&self, attribute: Attribute) -> Result<u64> {
        self.stream.synchronize()?;
        let mut bytes = u64::MAX;
        // SAFETY: the pool is live, and its counters are u64s.
        unsafe { mem_pool::get_attribute(self.handle, attribute, (&raw mut bytes).cast()) }?;
        Ok(bytes)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if self.owned {
            let context = self.stream.context();
            context.record_err(self.stream.synchronize());
            // SAFETY: the pool is ours. The driver keeps it until its last buffer is freed.
            context.record_err(unsafe { mem_pool::destroy(self.handle) });
        }
    }
}

fn location(cuda: &Cuda) -> sys::CUmemLocation {
    sys::CUmemLocation {
        type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
        id: cuda.context().cu_device(),
    }
}
