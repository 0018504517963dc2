//! Device memory by process, which only NVML tells.

use serde::{Deserialize, Serialize};

use super::error::DriverError;
use super::id::DeviceId;
use super::nvml::{Handle, Nvml};

/// Reads how much of some devices' memory each process holds. A reading takes about 15 µs.
pub struct MemoryMeter {
    nvml: Nvml,
    devices: Vec<Handle>,
}

/// What one process holds of one device's memory, its context included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessMemory {
    /// Its id. In a container, this may be the host's id for it.
    pub pid: u32,
    /// The memory.
    pub bytes: u64,
}

impl MemoryMeter {
    /// Starts NVML, which takes about 20 ms, and finds the devices in it.
    pub fn open(ids: &[DeviceId]) -> Result<Self, DriverError> {
        let nvml = Nvml::load()?;
        nvml.init()?;
        let devices = ids.iter().map(|&id| nvml.handle_of(id)).collect::<Result<_, _>>()?;
        Ok(Self { nvml, devices })
    }

    /// The processes on the device at `index` in the list given to `open`, as far as NVML shows them.
    pub fn processes(&self, index: usize) -> Vec<ProcessMemory> {
        let all = self.nvml.processes(self.devices[index]).unwrap_or_default().into_iter();
        let known = all.filter(|process| process.used_memory != u64::MAX);
        known
            .map(|process| ProcessMemory { pid: process.pid, bytes: process.used_memory })
            .collect()
    }

    /// The most that the process holds on any one of the devices, unless NVML does not show it.
    pub fn held_by(&self, pid: u32) -> Option<u64> {
        let all = (0..self.devices.len()).flat_map(|index| self.processes(index));
        all.filter(|process| process.pid == pid).map(|process| process.bytes).max()
    }
}
