//! Reads a machine's facts through the real drivers.
//!
//! CUDA, NVML and EGL are each asked in a child process of their own, all at once. One that hangs or
//! crashes loses only its own facts. The children create no context and change no setting.

mod assemble;
mod child;
mod cuda;
mod derived;
mod egl;
mod host;
mod nvml;
mod on_demand;
mod stack;
mod stage;
pub(crate) mod system;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use crate::driver::DeviceId;
use crate::{Machine, Stack};
use child::Request;
pub use child::serve_if_asked;
pub use egl::EglDevice;
pub use host::under_sanitizer;
pub use nvml::{MigInstance, NvmlGpu};
pub use on_demand::read_facts;
pub use stack::MASK;
use stage::{Deadline, Stage};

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

/// Reads the cheap facts: the host's, and those from CUDA, NVML and EGL.
///
/// The children are this same program, whose `main` must start with [`serve_if_asked`].
pub fn run(deadline: Duration) -> Probe {
    probe(Deadline::after(deadline), false)
}

/// Like [`run`], for a caller that is about to start workers. CUDA's child stays for a moment after
/// it has answered, since `cuInit` is several times quicker while another process has the GPU open.
pub fn run_for_tests(deadline: Duration) -> Probe {
    // A child on Windows inherits the caller's pipes whatever it is told, and would hold them open.
    probe(Deadline::after(deadline), cfg!(unix))
}

/// Reads the host's facts alone, and leaves the drivers until [`read_facts`] needs them.
pub fn host_only() -> Probe {
    let machine = Machine { facts: host::facts(), ..Machine::new(Stack::Unprobed) };
    let (ids, libraries, nvml, egl, problems) = Default::default();
    Probe { machine, ids, libraries, nvml, egl, problems }
}

fn probe(deadline: Deadline, linger: bool) -> Probe {
    let cuda = Stage::start(&Request::Cuda { linger }, deadline);
    let nvml = Stage::start(&Request::Nvml, deadline);
    let egl = Stage::start(&Request::Egl, deadline);
    let mut probe = host_only();

    let cuda = cuda.finish();
    let mask = stack::Mask::of_this_process();
    let unmasked = mask
        .needs_second_look(&cuda)
        .then(|| Stage::start(&Request::UnmaskedCuda, deadline).finish());
    let nvml = nvml.finish();
    probe.machine.stack = stack::judge(&cuda, unmasked.as_ref(), &mask, &nvml.report);
    let egl = (probe.machine.stack == Stack::Usable).then(|| egl.finish());
    assemble::fill(&mut probe, cuda, nvml, egl);
    tracing::debug!("the GPU stack is {}", probe.machine.stack);
    probe
}
