//! WSL, Tegra and GB10.

use gpugate_testkit::{EglDevice, Fault, Gpu, Library, Scenario, attribute};

use super::{assert_has, on};

fn wsl() -> Scenario {
    let gpu = Gpu {
        nvml_name: Some(b"\xf8\x95\xa0\x81".to_vec()),
        driver_model: Some(0),
        ..Gpu::model("NVIDIA GeForce GTX 1650 Ti", (7, 5), 4096, 16)
    };
    Scenario::of([gpu.attribute(attribute::CONCURRENT_MANAGED_ACCESS, 0)])
        .egl([EglDevice::Software])
        .host_file("/proc/sys/kernel/osrelease", "5.15.153.1-microsoft-standard-WSL2\n")
        .host_file("/usr/lib/wsl/lib/libcuda.so.1", "")
}

#[test]
fn wsl_is_linux_under_wddm_and_the_name_comes_from_cuda() {
    let facts = ["os", "wsl", "gpu.driver_model", "gpu.name", "gpu.concurrent_managed_access"];
    let expected = ["linux", "true", "wddm", "NVIDIA GeForce GTX 1650 Ti", "false"];
    assert_eq!(on(wsl()).probe().first(&facts), expected);
    assert_eq!(
        on(wsl().without_symbol("nvmlDeviceGetDriverModel_v2")).probe().first(&facts),
        expected
    );
}

#[test]
fn every_driver_model_is_named() {
    for (number, word) in [(1, "tcc"), (2, "mcdm")] {
        let mut scenario = wsl();
        scenario.gpus[0].driver_model = Some(number);
        assert_eq!(on(scenario).probe().all("gpu.driver_model"), [word]);
    }
}

#[test]
fn a_distributions_own_libcuda_under_wsl_is_broken_and_shown() {
    let rig = on(wsl().failing("cuInit", 100).without(Library::Nvml));
    rig.probe().assert_stack("broken", &["WSL has NVIDIA's driver", "/usr/lib/wsl/lib"]);
    assert_has(&rig.table(), &[rig.fake.libraries().join("libcuda.so.1").to_str().unwrap()]);
}

#[test]
fn orin_is_matched_by_its_bare_uuid() {
    let facts = ["tegra", "gpu.name", "gpu.mig", "gpu.virtualization", "gpu.driver_model"];
    assert_eq!(
        on(Scenario::orin()).probe().first(&facts),
        ["true", "Orin", "unsupported", "n/a", "n/a"]
    );
}

#[test]
fn orin_does_without_nvml() {
    let seen = on(Scenario::orin().without(Library::Nvml)).probe();
    let facts = ["cuda", "nvml", "gpu.mig", "gpu.mig_instance"];
    assert_eq!(seen.first(&facts), ["true", "false", "n/a", "false"]);
}

#[test]
fn gb10_keeps_its_device_though_nvml_gives_no_memory() {
    let gpu = Gpu::model("NVIDIA GB10", (12, 1), 122_570, 48);
    let seen = on(Scenario::of([gpu.fault("nvmlDeviceGetMemoryInfo", Fault::Error(3))])).probe();
    let facts = ["gpu.memory", "gpu.arch", "gpu.mig"];
    assert_eq!(seen.first(&facts), ["119.6GiB", "blackwell", "unsupported"]);
}
