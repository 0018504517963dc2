use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::codes::{self, Advice};

/// A call into a driver that gave no answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DriverError {
    call: Cow<'static, str>,
    failure: CallFailure,
}

/// A [`DriverError`] from the CUDA driver.
pub type CudaError = DriverError;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallFailure {
    Code(i32),
    /// EGL's way to fail.
    ReturnedFalse,
    Unwritten,
    NoEntryPoint,
    /// The library, for this reason.
    NotLoaded(String),
    /// An answer that makes no sense.
    Unexpected(String),
}

impl DriverError {
    pub(crate) fn new(call: impl Into<Cow<'static, str>>, failure: CallFailure) -> Self {
        Self { call: call.into(), failure }
    }

    pub(crate) fn failure(&self) -> &CallFailure {
        &self.failure
    }

    /// The code that the call returned. There is none if the call could not be made, or if it
    /// reported a success that was not one.
    pub fn code(&self) -> Option<i32> {
        match self.failure {
            CallFailure::Code(code) => Some(code),
            _ => None,
        }
    }

    /// The code's name, such as `CUDA_ERROR_ILLEGAL_ADDRESS`, or the number of one that has none.
    pub fn name(&self) -> String {
        let (prefix, names) = match self.is_nvml() {
            true => ("NVML", codes::NVML_NAMES),
            false => ("CUDA", codes::CUDA_NAMES),
        };
        let Some(code) = self.code() else { return format!("{prefix} failure") };
        match names.iter().find(|(known, _)| *known == code) {
            Some((_, name)) => format!("{prefix}_ERROR_{name}"),
            None => format!("{prefix} error {code}"),
        }
    }

    /// Whether CUDA refused a context only for now, because others have the device or its memory.
    pub fn is_device_busy(&self) -> bool {
        // Out of memory; EXCLUSIVE_PROCESS; MPS recovering from a fault; MPS at either of its limits.
        !self.is_nvml() && matches!(self.code(), Some(2 | 46 | 807..=809))
    }

    /// What usually mends it.
    pub fn fix(&self) -> &'static str {
        self.advice().map_or(codes::GENERAL_FIX, |advice| advice.fix)
    }

    fn is_nvml(&self) -> bool {
        self.call.starts_with("nvml")
    }

    fn advice(&self) -> Option<Advice> {
        if self.is_nvml() {
            codes::nvml_advice(self.code()?)
        } else {
            codes::cuda_advice(self.code()?)
        }
    }
}

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = &self.call;
        match &self.failure {
            CallFailure::Code(code) => {
                write!(f, "{call} returned {code} ({})", self.name())?;
                self.advice().iter().try_for_each(|advice| write!(f, ": {}", advice.cause))
            }
            CallFailure::ReturnedFalse => write!(f, "{call} failed"),
            CallFailure::Unwritten => write!(f, "{call} reported success but wrote no answer"),
            CallFailure::NoEntryPoint => write!(f, "the driver has no {call}"),
            CallFailure::NotLoaded(reason) => {
                let reason = reason.strip_prefix(&format!("{call}: ")).unwrap_or(reason);
                write!(f, "{call} could not be loaded: {reason}")
            }
            CallFailure::Unexpected(answer) => write!(f, "{call} gave {answer}"),
        }
    }
}

impl std::error::Error for DriverError {}
