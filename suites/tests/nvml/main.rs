//! NVML, read-only: device identity, field values, samples, MIG and vGPU.

mod mig;
mod samples;
mod vgpu;

use anyhow::{Result, bail};
use gpugate::{Gpu, gpu_test};
use gpugate_suites::nvml::{Field, field_values, physical_gpu};
use nvml_wrapper_sys::bindings::field_id;

gpugate::main!();
gpugate::mark_module!(requires = "nvml");

fn value_of(gpu: Gpu, id: u32) -> Result<f64> {
    match field_values(&physical_gpu(gpu.uuid())?, &[id])?.as_slice() {
        [Field::Value(value)] => Ok(*value),
        other => bail!("field {id} is {other:?}"),
    }
}

#[gpu_test(each_gpu)]
fn nvml_and_cuda_agree_on_the_architecture(gpu: Gpu) -> Result<()> {
    let sm = physical_gpu(gpu.uuid())?.cuda_compute_capability()?;
    assert_eq!((sm.major as u32, sm.minor as u32), gpu.sm());
    Ok(())
}

#[gpu_test(requires = "custom.whole_gpu")]
fn cuda_gets_most_of_the_memory(gpu: Gpu) -> Result<()> {
    let installed = physical_gpu(gpu.uuid())?.memory_info()?.total;
    let share = gpu.memory() as f64 / installed as f64;
    assert!((0.8..=1.01).contains(&share), "CUDA has {} of {installed} bytes", gpu.memory());
    Ok(())
}

/// Each entry gets a value or a refusal. `skiplists/orin.toml` holds the known exception.
#[gpu_test]
fn field_values_are_populated(gpu: Gpu) -> Result<()> {
    let ids = [
        field_id::NVML_FI_DEV_ECC_CURRENT,
        field_id::NVML_FI_DEV_MEMORY_TEMP,
        field_id::NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION,
        field_id::NVML_FI_DEV_PCIE_REPLAY_COUNTER,
    ];
    for (id, field) in ids.iter().zip(field_values(&physical_gpu(gpu.uuid())?, &ids)?) {
        assert!(!matches!(field, Field::Unwritten), "field {id} was never written");
    }
    Ok(())
}

#[gpu_test(requires = "custom.whole_gpu && gpu.ecc_enabled")]
fn the_ecc_field_agrees_with_cuda(gpu: Gpu) -> Result<()> {
    assert_eq!(value_of(gpu, field_id::NVML_FI_DEV_ECC_CURRENT)?, 1.0);
    Ok(())
}

#[gpu_test(requires = "custom.whole_gpu && gpu.ecc_enabled && driver.cuda >= 12.2")]
fn the_power_limit_field_agrees_with_its_getter(gpu: Gpu) -> Result<()> {
    let limits = physical_gpu(gpu.uuid())?.power_management_limit_constraints()?;
    assert!(limits.max_limit > 0);
    assert_eq!(value_of(gpu, field_id::NVML_FI_DEV_POWER_MAX_LIMIT)?, f64::from(limits.max_limit));
    Ok(())
}
