//! The driver's buffer of utilisation samples.

use anyhow::Result;
use gpugate::{Gpu, gpu_test, skip};
use gpugate_suites::nvml::{physical_gpu, settled};
use nvml_wrapper::enum_wrappers::device::Sampling;
use nvml_wrapper::enums::device::SampleValue;
use nvml_wrapper::error::NvmlError;

gpugate::mark_module!(requires = "custom.keeps_samples");

/// No attribute says whether a GPU keeps samples, so the only way to know is to ask for some.
#[gpugate::fact]
fn keeps_samples(gpu: Gpu) -> Result<bool> {
    match physical_gpu(gpu.uuid())?.samples(Sampling::GpuUtilization, 0) {
        Ok(_) | Err(NvmlError::NotFound | NvmlError::InsufficientSize(_)) => Ok(true),
        Err(NvmlError::NotSupported) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

#[gpu_test]
fn utilization_is_a_percentage(gpu: Gpu) -> Result<()> {
    let device = physical_gpu(gpu.uuid())?;
    let Some(samples) = settled(|| device.samples(Sampling::GpuUtilization, 0))? else {
        skip!("NVML gave no utilisation sample in three tries");
    };
    assert!(samples.iter().any(|sample| sample.timestamp > 0), "no sample was filled in");
    for sample in samples {
        assert!(matches!(sample.value, SampleValue::U32(0..=100)), "{sample:?}");
    }
    Ok(())
}

/// The timestamp must be one that NVML returned, and never a reading of the host's clock.
#[gpu_test]
fn a_timestamp_leaves_out_older_samples(gpu: Gpu) -> Result<()> {
    let device = physical_gpu(gpu.uuid())?;
    let mut since = 0;
    let newer = settled(|| {
        let mut all = device.samples(Sampling::GpuUtilization, 0)?;
        all.sort_by_key(|sample| sample.timestamp);
        since = all.get(all.len() / 2).ok_or(NvmlError::NotFound)?.timestamp;
        device.samples(Sampling::GpuUtilization, since)
    })?;
    let Some(newer) = newer else {
        skip!("NVML gave no newer sample in three tries");
    };
    for sample in newer {
        assert!(sample.timestamp >= since, "{sample:?} is from before {since}");
    }
    Ok(())
}
