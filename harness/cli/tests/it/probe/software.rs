//! The facts that are read on demand.

use std::os::unix::fs::PermissionsExt;

use gpugate_testkit::{Fault, Scenario};

use super::on;

#[test]
fn a_library_compares_as_its_version() {
    let scenario = Scenario::h100()
        .software("libnvrtc.so", [12, 10, 0])
        .software("libnvrtc.so.13", [13, 0, 0])
        .software("libcudart.so", [12, 4, 0])
        .software("libcublas.so", [12, 6, 3]);
    let rig = on(scenario);
    let versions = rig.probe().first(&["lib.nvrtc", "lib.cudart", "lib.cublas"]);
    assert_eq!(versions, ["12.10", "12.4", "12.6.3"]);
    assert_eq!(rig.check("lib.nvrtc > 12.9 && lib.nvrtc <= driver.cuda"), 0);
}

#[test]
fn a_library_that_hides_its_version_loads_but_does_not_compare() {
    let scenario = Scenario::no_gpu().software("libcufile.so", [1, 4, 0]);
    let rig = on(scenario.without_symbol("cuFileGetVersion"));
    assert_eq!([rig.check("lib.cufile"), rig.check("lib.cufile >= 1.2")], [0, 3]);
}

#[test]
fn a_library_that_crashes_loses_only_its_own_fact() {
    let scenario = Scenario::h100().software("libcufile.so", [1, 9, 0]);
    let scenario = scenario.software("libnvrtc.so", [13, 0, 0]);
    let seen = on(scenario.fault("cuFileGetVersion", Fault::Crash)).probe();
    assert_eq!(seen.first(&["lib.cufile", "lib.nvrtc"]), ["?", "13.0"]);
}

#[test]
fn a_condition_on_software_leaves_the_driver_alone() {
    let rig = on(Scenario::h100().software("libnvrtc.so", [13, 0, 0]));
    assert_eq!(rig.check("os == linux && lib.nvrtc"), 0);
    assert!(rig.fake.events().is_empty());
}

#[test]
fn entry_points_are_looked_up_in_libcuda_or_nvml() {
    let both = "symbol('cuGreenCtxCreate') && symbol('nvmlDeviceGetMigMode')";
    assert_eq!(on(Scenario::h100()).check(both), 0);
    assert_eq!(on(Scenario::h100().without_symbol("cuGreenCtxCreate")).check(both), 1);
    assert_eq!(on(Scenario::no_gpu()).check(both), 1);
}

#[test]
fn tools_headers_variables_and_file_systems() {
    let rig = on(Scenario::no_gpu());
    for file in ["kit/bin/nvcc", "kit/bin/notes", "kit/include/only_here.h"] {
        rig.folder.write(file, "");
    }
    let bin = rig.folder.root().join("kit/bin");
    std::fs::set_permissions(bin.join("nvcc"), PermissionsExt::from_mode(0o755)).unwrap();
    let rig = rig.env("PATH", bin.to_str().unwrap()).env("SET_BUT_EMPTY", "");
    let cases = [
        ("tool('nvcc')", 0),
        ("tool('notes')", 1),
        ("header('only_here.h')", 0),
        ("header('nowhere.h')", 1),
        ("env('SET_BUT_EMPTY')", 0),
        ("env('NOT_SET')", 1),
        ("filesystem('/proc/version') == 'proc'", 0),
        ("filesystem('/proc/nothing') == 'proc'", 1),
    ];
    for (condition, code) in cases {
        assert_eq!(rig.check(condition), code, "{condition}");
    }
}

#[test]
fn compute_sanitizer_is_noticed() {
    let rig = on(Scenario::no_gpu());
    assert_eq!(rig.check("sanitizer"), 1);
    assert_eq!(rig.env("NV_SANITIZER_INJECTION_PORT_BASE", "49152").check("sanitizer"), 0);
}
