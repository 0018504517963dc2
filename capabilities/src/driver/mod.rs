//! The only bindings to NVIDIA's libraries. Nothing is linked: each library is loaded when asked
//! for, and stays loaded, since drivers do not survive being unloaded.

#[macro_use]
mod library;
mod codes;
mod contexts;
pub(crate) mod cuda;
mod cupti;
pub(crate) mod egl;
mod error;
mod file_names;
mod gauge;
mod id;
pub(crate) mod nvml;
mod nvvm;
pub(crate) mod toolkit;
mod trial;

pub use contexts::{ContextSettings, Contexts, Memory, PoolSettings};
pub use cupti::{Allocation, DeviceWork, WorkCounter};
pub(crate) use error::CallFailure;
pub use error::{CudaError, DriverError};
pub use gauge::{DeviceGauge, ProcessMemory};
pub use id::{DeviceId, MASK, Uuid};
pub(crate) use library::Library;
pub use trial::{TrialFailure, try_device};
