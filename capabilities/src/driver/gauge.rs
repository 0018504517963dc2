//! What only NVML tells of a device in use: who holds its memory, and its Xid errors.

use super::error::DriverError;
use super::id::DeviceId;
use super::nvml::{EventSet, Nvml, NvmlHandle};

/// Watches one device through NVML.
pub struct DeviceGauge {
    nvml: Nvml,
    device: NvmlHandle,
    xids: Option<EventSet>,
}

/// What one process holds of a device's memory, its context included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProcessMemory {
    /// Its id. In a container, this may be the host's id for it.
    pub pid: u32,
    /// The memory.
    pub bytes: u64,
}

impl DeviceGauge {
    /// Starts NVML, which takes about 20 ms, and finds the device in it.
    pub fn open(id: DeviceId) -> Result<Self, DriverError> {
        let nvml = Nvml::load()?;
        nvml.init()?;
        Ok(Self { device: nvml.handle_of(id)?, nvml, xids: None })
    }

    /// The processes on the device, as far as NVML shows them.
    pub fn processes(&self) -> Vec<ProcessMemory> {
        let all = self.nvml.processes(self.device).unwrap_or_default().into_iter();
        let known = all.filter(|process| process.used_memory != u64::MAX);
        known
            .map(|process| ProcessMemory { pid: process.pid, bytes: process.used_memory })
            .collect()
    }

    /// The memory that no process holds, where NVML tells.
    pub fn free_memory(&self) -> Option<u64> {
        self.nvml.free_memory(self.device).ok()
    }

    /// Starts to collect Xid errors, where this user may.
    pub fn watch_xids(&mut self) {
        self.xids = self.nvml.watch_xids(self.device).ok();
    }

    /// The Xid errors since the last call.
    pub fn take_xids(&self) -> Vec<u64> {
        // A sick device can report without end.
        std::iter::from_fn(|| self.nvml.next_xid(self.xids?)).take(64).collect()
    }
}
