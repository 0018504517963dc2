//! MIG and vGPU.

use gpugate_testkit::{Fault, Gpu, Library, Mig, Scenario, attribute};

use super::{assert_row, on};

fn partitioned() -> Scenario {
    Scenario::of([Gpu::a100_mig(&[0, 3, 6])])
}

#[test]
fn a_slice_takes_its_size_from_cuda() {
    let gpu = Gpu::a100_mig(&[2]).fault("nvmlDeviceGetMemoryInfo", Fault::Error(4));
    let seen = on(Scenario::of([gpu])).probe();
    let facts =
        ["gpu.memory", "gpu.multiprocessor_count", "gpu.mig", "gpu.mig_instance", "gpu.egl"];
    assert_eq!(seen.first(&facts), ["19.5GiB", "14", "enabled", "true", "false"]);
}

#[test]
fn every_slot_is_walked_and_a_mig_mask_is_followed() {
    let scenario = partitioned();
    let Mig::Enabled(instances) = &scenario.gpus[0].mig else { unreachable!() };
    let mask = format!("MIG-{}", instances[2].uuid);
    let table = on(scenario).mask(&mask).table();
    assert_row(&table, "- 0/0 - NVIDIA A100 80GB PCIe MIG 1g.20gb");
    assert_row(&table, "- 0/3 - NVIDIA A100");
    assert_row(&table, "0 0/6 - NVIDIA A100");
    assert_eq!(table.matches("MIG 1g.20gb").count(), 3, "{table}");
}

#[test]
fn an_instance_is_known_without_nvml_or_without_the_newer_uuid_call() {
    for scenario in
        [partitioned().without(Library::Nvml), partitioned().without_symbol("cuDeviceGetUuid_v2")]
    {
        assert_eq!(on(scenario).probe().all("gpu.mig_instance"), ["true"]);
    }
}

#[test]
fn mig_with_no_instance_is_broken() {
    let seen = on(Scenario::of([Gpu::a100_mig(&[])])).probe();
    seen.assert_stack("broken", &["MIG is on for GPU 0", "nvidia-smi mig"]);
}

#[test]
fn passthrough_is_not_vgpu_and_a_vgpu_may_be_a_mig_instance() {
    assert_eq!(on(Scenario::t4()).probe().all("gpu.virtualization"), ["passthrough"]);
    let guest = Gpu { virtualization: 2, ..Gpu::a100_mig(&[0]) };
    let seen = on(Scenario::of([guest]).attribute(attribute::MANAGED_MEMORY, 0)).probe();
    let facts = ["gpu.virtualization", "gpu.mig_instance", "gpu.managed_memory"];
    assert_eq!(seen.first(&facts), ["vgpu", "true", "false"]);
}
