//! NVML's failures cost only NVML's facts.

use gpugate_testkit::{Fault, Gpu, Library, Scenario};

use super::{assert_has, on};

const FACTS: [&str; 5] = ["nvml", "driver.version", "gpu.mig", "gpu.virtualization", "gpu.sm"];

#[test]
fn a_version_mismatch_leaves_cuda_usable() {
    let rig = on(Scenario::h100().failing("nvmlInit_v2", 18));
    let seen = rig.probe();
    assert_eq!(seen.first(&FACTS), ["?", "?", "?", "?", "9.0"]);
    assert_has(&seen.why("gpu.mig"), &["nvmlInit_v2 returned 18", "LIB_RM_VERSION_MISMATCH"]);
    assert_has(&rig.table(), &["different versions", "reboot"]);
}

#[test]
fn a_missing_nvml_is_not_bare_metal() {
    let rig = on(Scenario::unequal_pair().without(Library::Nvml));
    let seen = rig.probe();
    assert_eq!(seen.first(&FACTS), ["false", "?", "?", "?", "9.0"]);
    assert_eq!(seen.all("gpu.mig_instance"), ["?", "false"]);
    assert_eq!(rig.check("nvml && gpu.mig == enabled"), 1);
}

#[test]
fn unwritten_outputs_are_unreadable() {
    let calls =
        ["nvmlSystemGetDriverVersion", "nvmlDeviceGetMigMode", "nvmlDeviceGetVirtualizationMode"];
    let scenario =
        calls.iter().fold(Scenario::h100(), |all, call| all.fault(call, Fault::Unwritten));
    let seen = on(scenario).probe();
    assert_eq!(seen.first(&FACTS), ["true", "?", "?", "?", "9.0"]);
    assert_eq!(seen.all("gpu.mig_instance"), ["?"]);
}

#[test]
fn a_gpu_off_the_bus_leaves_the_others() {
    for code in [15, 999] {
        let lost =
            Gpu { lost: true, ..Gpu::t4() }.fault("nvmlDeviceGetHandleByIndex", Fault::Error(code));
        let rig = on(Scenario::of([lost, Gpu::h100()]));
        assert_eq!(rig.probe().all("gpu.mig"), ["disabled"]);
        assert_has(&rig.table(), &["NVML's GPU 0 does not answer", &format!("returned {code}")]);
    }
}

#[test]
fn a_gpu_that_nvml_cannot_identify_gets_no_other_gpus_facts() {
    let mute = Gpu::h100().fault("nvmlDeviceGetUUID", Fault::Error(999));
    assert_eq!(on(Scenario::of([Gpu::t4(), mute])).probe().all("gpu.mig"), ["?", "unsupported"]);
}
