//! MIG. A GPU with MIG off may still list profiles, so every gate is on the current mode.

use anyhow::{Context, Result};
use gpugate::{Gpu, gpu_test};
use gpugate_suites::nvml::{gpu_instances, has_uuid, mig_devices, mig_profiles, physical_gpu};
use nvml_wrapper::error::NvmlError;

/// Being root is not enough in a container, and not needed with the right capability.
#[gpugate::fact]
fn may_list_gpu_instances(gpu: Gpu) -> Result<bool> {
    let device = physical_gpu(gpu.uuid())?;
    let listed = mig_profiles(&device).and_then(|profiles| {
        gpu_instances(&device, profiles.first().ok_or(NvmlError::NotSupported)?)
    });
    match listed {
        Ok(_) => Ok(true),
        Err(NvmlError::NoPermission | NvmlError::NotSupported) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

#[gpu_test(requires = "gpu.mig == disabled")]
fn with_mig_off_cuda_gets_the_gpu_itself(gpu: Gpu) -> Result<()> {
    let device = physical_gpu(gpu.uuid())?;
    assert_eq!(device.mig_mode()?.current, 0);
    assert!(has_uuid(&device, gpu.uuid()));
    assert_eq!(mig_devices(&device)?.len(), 0);
    Ok(())
}

#[gpu_test(requires = "gpu.mig_instance", uncovered = "no lane has MIG on")]
fn an_instance_has_the_multiprocessors_that_cuda_counts(gpu: Gpu) -> Result<()> {
    let instances = mig_devices(&physical_gpu(gpu.uuid())?)?;
    let ours = instances
        .iter()
        .find(|device| has_uuid(device, gpu.uuid()))
        .context("no slot holds the leased instance")?;
    let counted = gpu.fact("gpu.multiprocessor_count").and_then(|count| count.as_int());
    assert_eq!(Some(ours.attributes()?.multiprocessor_count.into()), counted);
    Ok(())
}

#[gpu_test(
    requires = "gpu.mig == enabled && custom.may_list_gpu_instances",
    uncovered = "no lane has MIG on"
)]
fn every_profile_fits_in_the_largest(gpu: Gpu) -> Result<()> {
    let profiles = mig_profiles(&physical_gpu(gpu.uuid())?)?;
    let whole = profiles.iter().max_by_key(|profile| profile.sliceCount).context("no profile")?;
    for profile in &profiles {
        assert!(profile.multiprocessorCount > 0 && profile.memorySizeMB > 0, "{profile:?}");
        assert!(profile.instanceCount * profile.sliceCount <= whole.sliceCount, "{profile:?}");
    }
    Ok(())
}

#[gpu_test(
    requires = "gpu.mig == enabled && custom.may_list_gpu_instances",
    uncovered = "no lane has MIG on"
)]
fn gpu_instances_do_not_overlap(gpu: Gpu) -> Result<()> {
    let device = physical_gpu(gpu.uuid())?;
    let mut placements = Vec::new();
    for profile in mig_profiles(&device)? {
        for instance in gpu_instances(&device, &profile)? {
            assert_eq!(instance.profileId, profile.id);
            placements.push((instance.placement.start, instance.placement.size));
        }
    }
    assert!(!placements.is_empty(), "the leased device is in no GPU instance");
    placements.sort_unstable();
    for pair in placements.windows(2) {
        assert!(pair[0].0 + pair[0].1 <= pair[1].0, "{placements:?}");
    }
    Ok(())
}
