//! The calls that nvml-wrapper lacks, or makes in a way that hides a failure.
#![allow(unsafe_code)]

use std::mem::zeroed;
use std::ptr::null_mut;

use nvml_wrapper::Device;
use nvml_wrapper::error::{NvmlError, nvml_sym, nvml_try, nvml_try_count};
use nvml_wrapper_sys::bindings::{
    self as sys, nvmlGpuInstanceInfo_t, nvmlGpuInstanceProfileInfo_t,
};

/// A status that is an error, and that NVML never gives.
const UNWRITTEN: sys::nvmlReturn_t = sys::nvmlReturn_t::MAX;

/// What became of one entry in a field query.
#[derive(Debug)]
pub enum Field {
    /// NVML filled it in.
    Value(f64),
    /// NVML said why it could not.
    Refused(NvmlError),
    /// The call succeeded, and left the entry as it was.
    Unwritten,
}

/// Reads the fields with these ids.
///
/// nvml-wrapper's `field_values_for` starts from zeroed entries, and a zero status means success.
/// So where the driver writes nothing, it reports a value of 0 for every field.
pub fn field_values(device: &Device, ids: &[u32]) -> Result<Vec<Field>, NvmlError> {
    let get = nvml_sym(device.nvml().lib().nvmlDeviceGetFieldValues.as_ref())?;
    // SAFETY: an entry is plain numbers.
    let blank = unsafe { zeroed() };
    let preset = |&id| sys::nvmlFieldValue_t { fieldId: id, nvmlReturn: UNWRITTEN, ..blank };
    let mut entries: Vec<_> = ids.iter().map(preset).collect();
    // SAFETY: the device is live, and the count is that of `entries`.
    nvml_try(unsafe { get(device.handle(), entries.len() as i32, entries.as_mut_ptr()) })?;
    let field = |entry: &sys::nvmlFieldValue_t| match nvml_try(entry.nvmlReturn) {
        _ if entry.nvmlReturn == UNWRITTEN => Ok(Field::Unwritten),
        Ok(()) => number(entry.valueType, entry.value).map(Field::Value),
        Err(error) => Ok(Field::Refused(error)),
    };
    entries.iter().map(field).collect()
}

/// The GPU instance profiles that `gpu` offers. It may list them with MIG off, too.
pub fn mig_profiles(gpu: &Device) -> Result<Vec<nvmlGpuInstanceProfileInfo_t>, NvmlError> {
    let get = nvml_sym(gpu.nvml().lib().nvmlDeviceGetGpuInstanceProfileInfo.as_ref())?;
    (0..sys::NVML_GPU_INSTANCE_PROFILE_COUNT)
        // SAFETY: the device is live, and a profile is plain numbers.
        .map(|profile| unsafe {
            let mut info = zeroed();
            nvml_try(get(gpu.handle(), profile, &mut info)).map(|()| info)
        })
        // An older driver calls a profile that it has never heard of an invalid argument.
        .filter(|info| !matches!(info, Err(NvmlError::NotSupported | NvmlError::InvalidArg)))
        .collect()
}

/// The GPU instances that exist with this profile. It needs privilege.
pub fn gpu_instances(
    gpu: &Device,
    profile: &nvmlGpuInstanceProfileInfo_t,
) -> Result<Vec<nvmlGpuInstanceInfo_t>, NvmlError> {
    let list = nvml_sym(gpu.nvml().lib().nvmlDeviceGetGpuInstances.as_ref())?;
    let describe = nvml_sym(gpu.nvml().lib().nvmlGpuInstanceGetInfo.as_ref())?;
    // NVML refuses a null buffer as a size query, so the profile gives the size.
    let mut count = profile.instanceCount;
    let mut instances = vec![null_mut(); count as usize];
    // SAFETY: the device is live, and the buffer has room for all that the profile allows.
    nvml_try(unsafe { list(gpu.handle(), profile.id, instances.as_mut_ptr(), &mut count) })?;
    instances.truncate(count as usize);
    instances
        .into_iter()
        // SAFETY: NVML gave the handle, and all zeroes are a valid description.
        .map(|instance| unsafe {
            let mut info = zeroed();
            nvml_try(describe(instance, &mut info)).map(|()| info)
        })
        .collect()
}

/// Each running vGPU's timestamp and SM utilisation in percent. `since` is 0, or a timestamp
/// that NVML returned: one from the host's clock is on another scale.
pub fn vgpu_utilization(gpu: &Device, since: u64) -> Result<Vec<(u64, f64)>, NvmlError> {
    let get = nvml_sym(gpu.nvml().lib().nvmlDeviceGetVgpuUtilization.as_ref())?;
    let (mut kind, mut count) = (0, 0);
    // SAFETY: the device is live, and a null buffer asks for the count.
    nvml_try_count(unsafe { get(gpu.handle(), since, &mut kind, &mut count, null_mut()) })?;
    if count == 0 {
        return Ok(Vec::new());
    }
    // SAFETY: a sample is plain numbers.
    let mut samples = vec![unsafe { zeroed() }; count as usize];
    // SAFETY: the device is live, and the buffer has room for `count`.
    nvml_try(unsafe { get(gpu.handle(), since, &mut kind, &mut count, samples.as_mut_ptr()) })?;
    samples.truncate(count as usize);
    samples.iter().map(|sample| Ok((sample.timeStamp, number(kind, sample.smUtil)?))).collect()
}

fn number(kind: sys::nvmlValueType_t, value: sys::nvmlValue_t) -> Result<f64, NvmlError> {
    // SAFETY: the union began as zeroes, and any bits are valid for each of its members.
    Ok(unsafe {
        match kind {
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_DOUBLE => value.dVal,
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_INT => value.uiVal.into(),
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_LONG => value.ulVal as f64,
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_LONG_LONG => value.ullVal as f64,
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_SIGNED_LONG_LONG => value.sllVal as f64,
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_SIGNED_INT => value.siVal.into(),
            sys::nvmlValueType_enum_NVML_VALUE_TYPE_UNSIGNED_SHORT => value.usVal.into(),
            _ => return Err(NvmlError::UnexpectedVariant(kind)),
        }
    })
}
