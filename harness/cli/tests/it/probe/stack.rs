//! Usable, absent or broken.

use gpugate_testkit::{EventKind, Fault, Gpu, Library, Scenario, attribute};

use super::{assert_has, on};

#[test]
fn a_healthy_machine_is_read_with_one_cuinit_and_no_context() {
    let rig = on(Scenario::h100().exclusive_process());
    let seen = rig.probe();
    let facts = ["cuda", "nvml", "driver.version", "driver.cuda", "gpu.count", "gpu.compute_mode"];
    assert_eq!(seen.first(&facts), ["true", "true", "580.65.06", "13.0", "1", "3"]);
    let facts = ["gpu.sm", "gpu.arch", "gpu.mempool_ipc", "gpu.mig", "gpu.egl", "gpu.numa_id"];
    assert_eq!(seen.first(&facts), ["9.0", "hopper", "true", "disabled", "true", "-1"]);
    let kinds: Vec<_> = rig.fake.events().iter().map(|event| event.kind).collect();
    assert_eq!(kinds, [EventKind::Init]);
}

#[test]
fn no_driver_is_absent() {
    let seen = on(Scenario::no_gpu()).probe();
    seen.assert_stack("absent", &["no NVIDIA GPU", "libcuda.so.1"]);
    let facts = ["cuda", "nvml", "gpu.count", "driver.version", "driver.cuda", "gpu.sm"];
    assert_eq!(seen.first(&facts), ["false", "false", "0", "n/a", "n/a", "n/a"]);
}

#[test]
fn a_driver_with_no_gpu_is_absent() {
    on(Scenario::gpus(0).host_file("/dev/nvidiactl", "")).probe().assert_stack("absent", &["100"]);
}

#[test]
fn no_libcuda_is_broken_given_any_sign_of_a_gpu() {
    let cases = [
        (Scenario::h100().without(Library::Cuda), "NVML lists a GPU"),
        (Scenario::h100().without(Library::Cuda).failing("nvmlInit_v2", 18), "kernel module"),
        (Scenario::no_gpu().host_file("/dev/nvidia3", ""), "/dev/nvidia3 exists"),
        (Scenario::no_gpu().host_file("/dev/nvhost-gpu", ""), "/dev/nvhost-gpu exists"),
        (Scenario::no_gpu().host_file("/usr/lib/wsl/lib/libcuda.so.1", ""), "WSL has"),
    ];
    for (scenario, sign) in cases {
        on(scenario).probe().assert_stack("broken", &["could not be loaded", sign]);
    }
}

#[test]
fn the_toolkits_stubs_are_absent_alone_and_broken_beside_a_gpu() {
    let stubs = || Scenario::gpus(0).stub("libcuda.so.1").stub("libnvidia-ml.so.1");
    let rig = on(stubs());
    rig.probe().assert_stack("absent", &["34", "stub"]);
    assert_eq!(rig.check("nvml || symbol('cuInit') || symbol('nvmlInit_v2')"), 1);
    on(stubs().host_file("/dev/nvidia0", "")).probe().assert_stack("broken", &["`stubs` folder"]);
}

#[test]
fn a_stub_under_the_unversioned_name_is_pointed_out() {
    let rig = on(Scenario::h100().stub("libcuda.so"));
    rig.probe().assert_stack("usable", &[]);
    assert_has(&rig.table(), &["libcuda.so is the toolkit's stub", "cudarc"]);
}

#[test]
fn each_cuinit_failure_is_broken_with_its_usual_cause() {
    let cases = [
        (3, "after a fork"),
        (802, "fabric manager"),
        (803, "different versions"),
        (804, "forward-compatibility"),
        (805, "MPS"),
        (999, "nvidia_uvm"),
        (4242, "CUDA error 4242"),
    ];
    for (code, cause) in cases {
        let seen = on(Scenario::h100().failing("cuInit", code)).probe();
        seen.assert_stack("broken", &[&format!("cuInit returned {code}"), cause]);
    }
}

#[test]
fn nothing_reads_as_false_on_a_broken_stack() {
    let rig = on(Scenario::h100().failing("cuInit", 803).without(Library::Nvml));
    let facts = ["cuda", "nvml", "gpu.count", "driver.version", "gpu.sm", "gpu.egl"];
    assert_eq!(rig.probe().first(&facts), ["?"; 6]);
    assert_eq!(rig.check("symbol('cuNoSuchCall')"), 3);
}

#[test]
fn a_device_that_cannot_be_counted_or_named_by_uuid_is_broken() {
    for call in ["cuDeviceGetCount", "cuDeviceGet", "cuDeviceGetUuid"] {
        let seen = on(Scenario::h100().fault(call, Fault::Unwritten)).probe();
        seen.assert_stack("broken", &[call, "wrote no answer"]);
    }
}

#[test]
fn a_failed_field_is_unreadable_and_keeps_its_device() {
    let scenario = Scenario::gpus(2)
        .fault("cuDeviceGetAttribute(89)", Fault::Unwritten)
        .failing("cuDeviceGetAttribute(83)", 1)
        .failing("cuDeviceGetAttribute(75)", 999)
        .failing("cuDeviceTotalMem", 999)
        .failing("cuDeviceCanAccessPeer", 999);
    let seen = on(scenario).probe();
    let lost = ["gpu.concurrent_managed_access", "gpu.managed_memory", "gpu.sm", "gpu.memory"];
    assert_eq!(seen.first(&lost), ["?"; 4]);
    assert_eq!(seen.all("gpu.warp_size"), ["32", "32"]);
    assert_eq!(seen.0.devices[0].peers, None);
}

#[test]
fn what_an_older_driver_lacks_does_not_apply() {
    let mut gpu = Gpu::t4();
    gpu.attributes.retain(|number, _| *number < attribute::MEMORY_POOLS_SUPPORTED);
    let scenario = Scenario { cuda_version: 11_000, ..Scenario::of([gpu]) };
    let scenario = scenario.without_symbol("cuDeviceGetUuid_v2");
    let seen = on(scenario.without_symbol("nvmlDeviceGetMigMode")).probe();
    let facts = ["gpu.memory_pools_supported", "gpu.mempool_ipc", "gpu.mig", "gpu.virtualization"];
    assert_eq!(seen.first(&facts), ["n/a", "n/a", "n/a", "passthrough"]);
}

#[test]
fn values_that_are_new_to_us_are_kept() {
    let gpu = Gpu { virtualization: 9, ..Gpu::model("Future", (14, 0), 1024, 1) };
    let rig = on(Scenario::of([gpu]));
    assert_eq!(rig.probe().first(&["gpu.arch", "gpu.virtualization"]), ["sm_140", "unknown_9"]);
    assert_eq!(rig.check("gpu.arch == 'sm_140' && gpu.virtualization != none"), 0);
}
