//! Reads a machine's facts through the real drivers.
//!
//! CUDA, NVML and EGL are each asked in a child process of their own, all at once. One that hangs or
//! crashes loses only its own facts. The children create no context and change no setting.

mod answering;
mod asking;
mod assemble;
mod cargo_profile;
mod cuda;
mod derived;
mod egl;
mod findings;
mod host;
mod installed;
mod libraries;
mod nvml;
mod on_demand;
mod prober;
mod question;
mod stack;

pub use answering::answer;
pub use asking::{Launcher, NoUpdate, ProbeChild};
pub use cargo_profile::{build_of, build_of_this_program};
pub use egl::EglDevice;
pub use findings::{FailedTrial, Probe, Problem};
pub use host::under_sanitizer;
pub use installed::{cupti_folders, find_toolkit_program};
pub use nvml::{MigInstance, NvmlGpu};
pub use prober::Prober;
pub use question::{ProbeUpdate, Question};
