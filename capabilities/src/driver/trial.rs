//! Tries a device out: makes a context, runs a small kernel, and checks its result.

#![allow(unsafe_code)]

use std::ffi::CStr;

use serde::{Deserialize, Serialize};

use super::contexts::Contexts;
use super::error::{CallFailure, DriverError};
use super::id::DeviceId;

/// It has no loop, so it cannot run for long. Any driver since CUDA 9 can compile it.
const PTX: &CStr = c"
.version 6.0
.target sm_50
.address_size 64
.visible .entry gpugate_trial(.param .u64 out, .param .u32 input) {
    .reg .u64 %address;
    .reg .u32 %value;
    ld.param.u64 %address, [out];
    cvta.to.global.u64 %address, %address;
    ld.param.u32 %value, [input];
    mad.lo.u32 %value, %value, 3, 7;
    st.global.u32 [%address], %value;
    ret;
}
";
const INPUT: u32 = 1_234_567;

/// The step at which a device failed its trial.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum TrialFailure {
    /// It gave no context.
    #[error("it cannot make a context: {0}")]
    Context(DriverError),
    /// The kernel did not run, or gave the wrong result.
    #[error("it cannot run a small kernel: {0}")]
    Kernel(DriverError),
}

impl TrialFailure {
    /// The call that went wrong.
    pub fn error(&self) -> &DriverError {
        let (Self::Context(error) | Self::Kernel(error)) = self;
        error
    }

    /// Whether the device itself is at fault. It is not if it is only busy, if this process cannot
    /// find the driver, or if the driver has no compiler for the kernel.
    pub fn shows_sickness(&self) -> bool {
        let error = self.error();
        let is_not_found = matches!(error.failure(), CallFailure::NotLoaded(_));
        !(error.is_device_busy() || is_not_found || matches!(error.code(), Some(221 | 223)))
    }
}

/// Tries the device, and says which step it is about to take. Call it in a process of its own.
pub fn try_device(id: DeviceId, doing: impl Fn(&str)) -> Result<(), TrialFailure> {
    doing("making a context");
    // The process is about to exit, which frees the context sooner than releasing it would.
    let contexts = Box::leak(Box::new(Contexts::open(&[id]).map_err(TrialFailure::Context)?));
    contexts.make_current(0).map_err(TrialFailure::Context)?;
    doing("running a small kernel");
    // SAFETY: the kernel above takes a pointer and a word, and writes one word there.
    let result = unsafe { contexts.cuda.compute(PTX, c"gpugate_trial", INPUT) };
    match (result.map_err(TrialFailure::Kernel)?, INPUT * 3 + 7) {
        (result, expected) if result == expected => Ok(()),
        (result, expected) => {
            let answer = CallFailure::Unexpected(format!("{result} where {expected} is right"));
            Err(TrialFailure::Kernel(DriverError::new("the kernel", answer)))
        }
    }
}
