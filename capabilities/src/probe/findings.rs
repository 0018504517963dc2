//! What the probe found.

use serde::{Deserialize, Serialize};

use super::egl::EglDevice;
use super::host;
use super::nvml::NvmlGpu;
use crate::driver::DeviceId;
use crate::{Machine, Stack};

/// What the probe found. Only `machine` is fit to be saved or shown to others.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Probe {
    /// The facts.
    pub machine: Machine,
    /// The identity of each of the machine's devices.
    pub ids: Vec<DeviceId>,
    /// The driver libraries that were loaded, as a name and a path.
    pub libraries: Vec<(String, String)>,
    /// Every GPU that NVML lists, whether CUDA shows it or not.
    pub nvml: Vec<NvmlGpu>,
    /// EGL's device list. It is read only when the stack is usable.
    pub egl: Vec<EglDevice>,
    /// What is amiss, besides a broken stack.
    pub problems: Vec<Problem>,
}

/// Something amiss with the machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// What went wrong.
    pub cause: String,
    /// What usually mends it.
    pub fix: String,
}

impl Probe {
    /// The host's facts alone. The drivers are left until a fact needs them.
    pub fn host_only() -> Self {
        let machine = Machine { facts: host::facts(), ..Machine::new(Stack::Unprobed) };
        let (ids, libraries, nvml, egl, problems) = Default::default();
        Self { machine, ids, libraries, nvml, egl, problems }
    }
}
