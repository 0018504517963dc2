//! Memory that both the host and the device can address.
#![allow(unsafe_code)]

use anyhow::Result;
use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CUmemAttach_flags};
use cudarc::driver::{PinnedHostSlice, UnifiedSlice};

use crate::Cuda;

impl Cuda {
    /// Managed memory that any stream may use. Without concurrent managed access, the host may
    /// touch it only while no kernel at all is running, and this function touches it.
    pub fn managed(&self, values: &[u32]) -> Result<UnifiedSlice<u32>> {
        self.fill_managed(values, true)
    }

    /// Managed memory for this stream alone. On every device, the host may touch it whenever
    /// this stream is idle.
    pub fn managed_for_stream(&self, values: &[u32]) -> Result<UnifiedSlice<u32>> {
        let mut memory = self.fill_managed(values, false)?;
        memory.attach(&self.stream, CUmemAttach_flags::CU_MEM_ATTACH_SINGLE)?;
        self.stream.synchronize()?;
        Ok(memory)
    }

    /// Page-locked host memory, mapped into the device.
    pub fn pinned(&self, values: &[u32]) -> Result<PinnedHostSlice<u32>> {
        // SAFETY: every element is written before the memory is handed out.
        let mut memory = unsafe {
            self.context().alloc_pinned_with_flags(values.len(), CU_MEMHOSTALLOC_DEVICEMAP)
        }?;
        memory.as_mut_slice()?.copy_from_slice(values);
        Ok(memory)
    }

    fn fill_managed(&self, values: &[u32], for_any_stream: bool) -> Result<UnifiedSlice<u32>> {
        // SAFETY: every element is written before the memory is handed out.
        let mut memory = unsafe { self.context().alloc_unified(values.len(), for_any_stream) }?;
        memory.as_mut_slice()?.copy_from_slice(values);
        Ok(memory)
    }
}
