//! EGL's devices, and which of them is a given CUDA device.

use serde::{Deserialize, Serialize};

use super::question::Answer;
use super::question::Progress;
use crate::Reading;
use crate::driver::egl::{self, Egl, EglHandle};
use crate::driver::{CallFailure, DeviceId, DriverError, Uuid};

#[derive(Default, Serialize, Deserialize)]
pub struct EglReport {
    pub path: Option<String>,
    pub devices: Option<Result<Vec<EglDevice>, DriverError>>,
}

/// An entry in EGL's device list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum EglDevice {
    /// The NVIDIA GPU with this UUID.
    Gpu(Uuid),
    /// The NVIDIA GPU with this CUDA ordinal, on a stack too old to give UUIDs.
    Ordinal(usize),
    /// An NVIDIA GPU, on such a stack, that the mask hides from CUDA.
    Hidden,
    /// A software renderer.
    Software,
    /// A device that NVIDIA's EGL driver does not serve.
    Foreign,
    /// A device that would not say what it is.
    Unknown(DriverError),
}

/// Runs in a child.
pub fn read(progress: &Progress<EglReport>) -> EglReport {
    let mut report = EglReport::default();
    if !cfg!(target_os = "linux") {
        return report;
    }
    progress.doing(format!("loading {}", egl::FILE));
    let devices = Egl::load().and_then(|egl| {
        report.path = egl.library.path_of("eglGetProcAddress");
        progress.save(&report);
        progress.doing("in eglQueryDevicesEXT");
        let describe = |(index, handle)| {
            progress.doing(format!("asking about EGL device {index}"));
            identify(&egl, handle).unwrap_or_else(EglDevice::Unknown)
        };
        Ok(egl.devices()?.into_iter().enumerate().map(describe).collect())
    });
    EglReport { devices: Some(devices), ..report }
}

fn identify(egl: &Egl, device: EglHandle) -> Result<EglDevice, DriverError> {
    let extensions = egl.extensions(device)?;
    let has = |name| extensions.split(' ').any(|extension| extension == name);
    if has("EGL_MESA_device_software") {
        return Ok(EglDevice::Software);
    }
    // Mesa can list an NVIDIA GPU too, under the same UUID, but CUDA shares nothing with it.
    if !has("EGL_NV_device_cuda") {
        return Ok(EglDevice::Foreign);
    }
    if let Ok(uuid) = egl.uuid(device) {
        return Ok(EglDevice::Gpu(uuid));
    }
    let masked = std::env::var_os(crate::driver::MASK).is_some();
    match egl.cuda_ordinal(device) {
        Err(error) if masked && *error.failure() == CallFailure::ReturnedFalse => {
            Ok(EglDevice::Hidden)
        }
        ordinal => ordinal.map(EglDevice::Ordinal),
    }
}

/// The index of the EGL device that is CUDA's device `ordinal`, or else the reading that says why
/// there is none.
pub fn find(answer: &Answer<EglReport>, ordinal: usize, id: &DeviceId) -> Result<usize, Reading> {
    let none = |reason: &str| Reading::NotApplicable(reason.to_owned());
    let devices = match (&answer.report.devices, &answer.cut_short) {
        (Some(Ok(devices)), _) => devices,
        (Some(Err(error)), _) => {
            return Err(match error.failure() {
                CallFailure::NotLoaded(_) => none(&format!("no libEGL: {error}")),
                CallFailure::NoEntryPoint => none("this libEGL cannot list devices"),
                _ => error.clone().into(),
            });
        }
        (None, Some(why)) => return Err(Reading::Unreadable(why.clone())),
        (None, None) => return Err(none("NVIDIA's EGL devices exist only on Linux")),
    };
    let is_it = [EglDevice::Gpu(id.uuid), EglDevice::Ordinal(ordinal)];
    devices.iter().position(|device| is_it.contains(device)).ok_or_else(|| {
        let unknown = devices.iter().find_map(|device| match device {
            EglDevice::Unknown(error) => Some(error.clone().into()),
            _ => None,
        });
        match unknown {
            _ if id.mig => none("a MIG instance has no EGL device"),
            Some(unreadable) => unreadable,
            None if devices.is_empty() => none("EGL lists no devices"),
            None if devices.iter().all(|device| *device == EglDevice::Software) => {
                none("EGL lists only a software renderer")
            }
            None => none("EGL lists only other GPUs"),
        }
    })
}
