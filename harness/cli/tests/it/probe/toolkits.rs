//! Libraries and headers, as NVIDIA's installers, its wheels and conda lay them out.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use gpugate_testkit::Scenario;

use super::{Rig, on};

/// `cudaErrorInsufficientDriver`.
const NO_DRIVER: i32 = 35;

fn version(rig: &Rig, fact: &str) -> String {
    rig.probe().all(fact).remove(0)
}

/// A machine on which `variable` names the folder `kit`, and nothing else names a toolkit.
fn with_kit(scenario: Scenario, variable: &'static str) -> Rig {
    let rig = on(scenario);
    let kit = rig.folder.path(if variable == "PATH" { "kit/bin" } else { "kit" });
    rig.folder.write("kit/bin/nvcc", "");
    fs::set_permissions(rig.folder.path("kit/bin/nvcc"), PermissionsExt::from_mode(0o755)).unwrap();
    let rig = WAYS_TO_NAME_A_TOOLKIT.into_iter().fold(rig, |rig, other| rig.env(other, ""));
    rig.env(variable, kit.to_str().unwrap())
}

const WAYS_TO_NAME_A_TOOLKIT: [&str; 5] =
    ["CUDA_PATH", "CUDA_HOME", "CUDA_ROOT", "CONDA_PREFIX", "PATH"];

#[test]
fn nvjitlink_before_12_3_is_known_by_its_entry_points() {
    let mut scenario = Scenario::no_gpu().software("libnvJitLink.so", [0; 3]);
    for (lacking, expected) in [
        ("nvJitLinkVersion", "12.2"),
        ("__nvJitLinkCreate_12_2", "12.1"),
        ("__nvJitLinkCreate_12_1", "12.0"),
    ] {
        scenario = scenario.without_symbol(lacking);
        let rig = on(scenario.clone());
        assert_eq!(version(&rig, "lib.nvjitlink"), expected);
        assert_eq!(rig.check("lib.nvjitlink >= 12.3"), 1);
    }
    let rig = on(Scenario::no_gpu().software("libnvJitLink.so", [12, 3, 0]));
    assert_eq!(rig.check("lib.nvjitlink == 12.3"), 0);
}

#[test]
fn a_library_that_will_not_tell_its_version_is_known_by_its_full_name() {
    let scenario = Scenario::no_gpu().failing("cudaRuntimeGetVersion", NO_DRIVER);
    let scenario = scenario.without_symbol("cuFileGetVersion");
    for (fact, link, file, expected) in [
        ("lib.cudart", "libcudart.so", "libcudart.so.11.8.89", "11.8"),
        ("lib.cufile", "libcufile.so", "libcufile.so.1.4.0", "1.4"),
    ] {
        let rig = on(scenario.clone().software(file, [0; 3]));
        symlink(file, rig.fake.libraries().join(link)).unwrap();
        assert_eq!(version(&rig, fact), expected);
    }
}

#[test]
fn cudart_11_from_a_wheel_is_known_by_its_header() {
    let scenario = Scenario::no_gpu().failing("cudaRuntimeGetVersion", NO_DRIVER);
    let rig = on(scenario.software("libcudart.so.11.0", [0; 3]));
    symlink("libcudart.so.11.0", rig.fake.libraries().join("libcudart.so")).unwrap();
    assert_eq!(rig.check("lib.cudart >= 11.0"), 3, "the name's 11.0 is no release");

    let include = rig.fake.libraries().with_file_name("include");
    fs::create_dir(&include).unwrap();
    for (number, expected) in [(11080, "11.8"), (12040, "true")] {
        let header = format!("#define CUDART_VERSION  {number}\r\n");
        fs::write(include.join("cuda_runtime_api.h"), header).unwrap();
        assert_eq!(version(&rig, "lib.cudart"), expected);
    }
}

#[test]
fn nvvm_is_found_in_its_toolkit_and_has_that_release() {
    for (variable, folder) in
        [("CUDA_HOME", "nvvm/lib64"), ("PATH", "nvvm/lib64"), ("CUDA_PATH", "lib")]
    {
        let rig = with_kit(Scenario::no_gpu().software("libnvvm.so.4", [12, 9, 86]), variable);
        let folder = rig.folder.path("kit").join(folder);
        fs::create_dir_all(&folder).unwrap();
        fs::rename(rig.fake.libraries().join("libnvvm.so.4"), folder.join("libnvvm.so.4")).unwrap();
        assert_eq!(rig.check("lib.nvvm == 12.9"), 0, "{variable}");
    }
}

#[test]
fn nvvm_that_cannot_compile_has_no_version() {
    let scenario = Scenario::no_gpu().software("libnvvm.so", [13, 5, 79]);
    assert_eq!(on(scenario.clone()).check("lib.nvvm == 13.5"), 0);
    let rig = on(scenario.failing("nvvmCompileProgram", 9));
    assert_eq!([rig.check("lib.nvvm"), rig.check("lib.nvvm >= 12.0")], [0, 3]);
}

#[test]
fn headers_are_found_in_every_layout() {
    let target = match std::env::consts::ARCH {
        "aarch64" => "targets/sbsa-linux/include",
        _ => "targets/x86_64-linux/include",
    };
    let target_cccl = format!("{target}/cccl");
    let folders = ["include/cccl", target, &target_cccl, "nvvm/include", "extras/CUPTI/include"];
    for variable in WAYS_TO_NAME_A_TOOLKIT {
        let rig = with_kit(Scenario::no_gpu(), variable);
        for (index, folder) in folders.iter().enumerate() {
            rig.folder.write(&format!("kit/{folder}/only/here{index}.h"), "");
            assert_eq!(rig.check(&format!("header('only/here{index}.h')")), 0, "{folder}");
        }
        rig.folder.write("kit/targets/ppc64le-linux/include/foreign.h", "");
        rig.folder.write("include/local.h", "");
        assert_eq!(rig.check("header('foreign.h') || header('local.h')"), 1, "{variable}");
    }
}
