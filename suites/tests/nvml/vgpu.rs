//! vGPU. Only a host answers these queries. A guest does not, and nor does a virtual machine that
//! has a whole GPU passed through.

use anyhow::Result;
use gpugate::{Gpu, gpu_test, skip};
use gpugate_suites::nvml::{physical_gpu, settled, vgpu_utilization};
use nvml_wrapper::error::NvmlError;

#[gpu_test(requires = "os == linux && !tegra && gpu.virtualization in [none, passthrough]")]
fn only_a_vgpu_host_lists_types(gpu: Gpu) -> Result<()> {
    let count = physical_gpu(gpu.uuid())?.vgpu_supported_types().map(|types| types.len());
    assert!(matches!(count, Ok(0) | Err(NvmlError::NotSupported)), "{count:?}");
    Ok(())
}

#[gpu_test(requires = "gpu.virtualization == vgpu", uncovered = "no lane is a vGPU guest")]
fn a_guest_gets_no_more_than_its_frame_buffer(gpu: Gpu) -> Result<()> {
    let frame_buffer = physical_gpu(gpu.uuid())?.memory_info()?.total;
    assert!(
        (1..=frame_buffer).contains(&gpu.memory()),
        "the frame buffer has {frame_buffer} bytes"
    );
    Ok(())
}

#[gpu_test(requires = "gpu.virtualization == host_vgpu", uncovered = "no lane is a vGPU host")]
fn creatable_types_are_supported_types(gpu: Gpu) -> Result<()> {
    let device = physical_gpu(gpu.uuid())?;
    let supported: Vec<_> = device.vgpu_supported_types()?.iter().map(|kind| kind.id()).collect();
    assert!(!supported.is_empty());
    for kind in device.vgpu_creatable_types()? {
        assert!(supported.contains(&kind.id()), "{} is not supported", kind.name()?);
        assert!(kind.framebuffer_size()? > 0);
    }
    Ok(())
}

#[gpu_test(requires = "gpu.virtualization == host_vgpu", uncovered = "no lane is a vGPU host")]
fn each_vgpus_utilization_is_a_percentage(gpu: Gpu) -> Result<()> {
    let device = physical_gpu(gpu.uuid())?;
    let Some(samples) = settled(|| vgpu_utilization(&device, 0))? else {
        skip!("NVML gave no vGPU sample in three tries");
    };
    for (timestamp, percent) in samples {
        assert!(timestamp > 0 && (0.0..=100.0).contains(&percent), "{percent}% at {timestamp}");
    }
    Ok(())
}
