//! NVML's view of a leased device. Nothing here changes a setting.

mod raw;

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, bail};
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use crate::bare_uuid;
pub use raw::{Field, field_values, gpu_instances, mig_profiles, vgpu_utilization};

static NVML: LazyLock<Result<Nvml, NvmlError>> = LazyLock::new(Nvml::init);

/// The physical GPU that is, or holds, the CUDA device with this UUID.
///
/// NVML numbers devices differently from CUDA, and its look-up by UUID fails on Orin.
pub fn physical_gpu(uuid: &str) -> Result<Device<'static>> {
    let nvml = crate::loaded(&NVML, "NVML")?;
    // One GPU that has fallen off the bus must not hide the others.
    for gpu in (0..nvml.device_count()?).filter_map(|index| nvml.device_by_index(index).ok()) {
        let is_ours = |device: &Device| has_uuid(device, uuid);
        if is_ours(&gpu) || mig_devices(&gpu).is_ok_and(|slices| slices.iter().any(is_ours)) {
            return Ok(gpu);
        }
    }
    bail!("NVML lists no device with the UUID {uuid}")
}

/// Whether NVML gives `device` this UUID, however it is spelt.
pub fn has_uuid(device: &Device, uuid: &str) -> bool {
    device.uuid().is_ok_and(|own| bare_uuid(&own) == bare_uuid(uuid))
}

/// The MIG devices on `gpu`. NVML counts slots, any of which may be empty.
pub fn mig_devices<'nvml>(gpu: &Device<'nvml>) -> Result<Vec<Device<'nvml>>, NvmlError> {
    (0..gpu.mig_device_count()?)
        .map(|slot| gpu.mig_device_by_index(slot))
        .filter(|device| !matches!(device, Err(NvmlError::NotFound)))
        .collect()
}

/// Tries a sample query three times, and gives `None` if it never had samples. One can arrive
/// between sizing the buffer and filling it, and an idle GPU may have none yet.
pub fn settled<T>(
    mut query: impl FnMut() -> Result<Vec<T>, NvmlError>,
) -> Result<Option<Vec<T>>, NvmlError> {
    for _ in 0..3 {
        match query() {
            Ok(samples) if !samples.is_empty() => return Ok(Some(samples)),
            Ok(_) | Err(NvmlError::NotFound | NvmlError::InsufficientSize(_)) => {
                std::thread::sleep(Duration::from_millis(400));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}
