//! `CUDA_VISIBLE_DEVICES`, and hosts with several GPUs.

use gpugate_testkit::{Gpu, Scenario};

use super::on;

#[test]
fn a_mask_that_shows_nothing_is_absent() {
    for mask in ["", "-1", "5,0", "GPU-12345678"] {
        let seen = on(Scenario::h100()).mask(mask).probe();
        seen.assert_stack("absent", &["hidden by CUDA_VISIBLE_DEVICES"]);
        assert_eq!(seen.first(&["cuda", "nvml", "driver.cuda"]), ["false", "true", "13.0"]);
    }
}

#[test]
fn a_slurm_job_that_asked_for_no_gpu_has_none_though_its_device_node_is_denied() {
    let denied = Scenario::h100().failing("cuInit", 100).host_file("/dev/nvidia0", "");
    on(denied.clone()).mask("NoDevFiles").probe().assert_stack("absent", &["CUDA_VISIBLE_DEVICES"]);
    on(denied).probe().assert_stack("broken", &[]);
}

#[test]
fn a_mask_ends_at_its_first_bad_entry() {
    assert_eq!(on(Scenario::h100()).mask("0,5").probe().all("gpu.count"), ["1"]);
}

#[test]
fn a_repeated_entry_is_broken() {
    let seen = on(Scenario::h100()).mask("0,0").probe();
    seen.assert_stack("broken", &["101", "CUDA_VISIBLE_DEVICES=\"0,0\""]);
}

#[test]
fn a_mask_does_not_excuse_a_gpu_that_cuda_cannot_find() {
    let seen = on(Scenario::h100().failing("cuInit", 100)).mask("0").probe();
    seen.assert_stack("broken", &["NVML lists a GPU"]);
    let seen = on(Scenario::of([Gpu::a100_mig(&[])])).mask("0").probe();
    seen.assert_stack("broken", &["no instance"]);
}

#[test]
fn unequal_gpus_are_joined_by_uuid_and_never_mixed() {
    let seen = on(Scenario::unequal_pair()).probe();
    assert_eq!(seen.all("gpu.sm"), ["9.0", "7.5"]);
    assert_eq!(seen.all("gpu.mig"), ["disabled", "unsupported"]);
    assert_eq!(seen.all("gpu.egl_index"), ["1", "0"]);
    assert_eq!(seen.0.devices[0].peers, Some(vec![]));
}

#[test]
fn a_uuid_prefix_selects_its_gpu() {
    let scenario = Scenario::unequal_pair();
    let mask = format!("GPU-{}", &scenario.gpus[0].uuid.to_string()[..4]);
    let seen = on(scenario).mask(&mask).probe();
    let facts = ["gpu.count", "gpu.name", "gpu.mig", "gpu.egl_index"];
    assert_eq!(seen.first(&facts), ["1", "Tesla T4", "unsupported", "0"]);
}

#[test]
fn peers_are_numbered_within_the_mask() {
    let seen = on(Scenario::gpus(4)).mask("3,1,0").probe();
    let peers: Vec<_> = seen.0.devices.iter().map(|device| device.peers.clone().unwrap()).collect();
    assert_eq!(peers, [[1, 2], [0, 2], [0, 1]]);
    assert_eq!(seen.all("gpu.egl_index"), ["3", "1", "0"]);
}

#[test]
fn a_machine_file_holds_no_uuid_and_no_path() {
    let uuid = Scenario::h100().gpus[0].uuid.to_string();
    let rigs = [
        on(Scenario::h100()).mask(&format!("GPU-{uuid}")),
        on(Scenario::h100()).mask(&format!("GPU-{uuid},GPU-{uuid}")),
        on(Scenario::h100()).mask(&format!("MIG-{uuid}")),
        on(Scenario::h100().failing("cuInit", 100)),
        on(Scenario::no_gpu()),
    ];
    for rig in rigs {
        let json = rig.run(&["probe", "--json"]).stdout;
        assert!(json.contains("\"stack\""));
        assert!(!json.contains(&uuid[..8]), "{json}");
        assert!(!json.contains(rig.fake.libraries().to_str().unwrap()), "{json}");
    }
}
