//! Which EGL device is a CUDA device, and why none is.

use gpugate_testkit::EglDevice::{Foreign, Gpu, Software};
use gpugate_testkit::{Fault, Library, Scenario};

use super::{assert_has, on};

#[test]
fn a_match_is_found_by_uuid_or_else_by_cuda_ordinal() {
    let mixed = || Scenario::unequal_pair().egl([Software, Gpu(0), Foreign, Gpu(1)]);
    for scenario in [mixed(), mixed().without_symbol("eglQueryDeviceBinaryEXT")] {
        assert_eq!(on(scenario.clone()).probe().all("gpu.egl_index"), ["3", "1"]);
        assert_eq!(on(scenario).mask("1").probe().all("gpu.egl_index"), ["1"]);
    }
}

#[test]
fn each_way_to_have_no_match_gives_its_own_reason() {
    let cases = [
        (Scenario::h100().without(Library::Egl), "no libEGL"),
        (Scenario::h100().without_symbol("eglQueryDevicesEXT"), "cannot list devices"),
        (Scenario::h100().egl([]), "no devices"),
        (Scenario::h100().egl([Software]), "only a software renderer"),
        (Scenario::h100().egl([Foreign, Software]), "only other GPUs"),
        (Scenario::gpus(2).egl([Gpu(1)]), "only other GPUs"),
    ];
    for (scenario, reason) in cases {
        let ran = on(scenario).mask("0").run(&["probe", "--check", "gpu.egl"]);
        ran.exited(1);
        assert_has(&ran.stdout, &["gpu.egl is false", reason]);
    }
}

#[test]
fn a_failed_query_is_neither_device_0_nor_no_match() {
    let old = || Scenario::h100().without_symbol("eglQueryDeviceBinaryEXT");
    let scenarios = [
        old().fault("eglQueryDeviceAttribEXT", Fault::Unwritten),
        old().failing("eglQueryDeviceAttribEXT", 1),
        old().fault("eglQueryDevicesEXT", Fault::Unwritten),
        old().failing("eglQueryDevicesEXT", 1),
        old().failing("eglQueryDeviceStringEXT", 1),
    ];
    for scenario in scenarios {
        assert_eq!(on(scenario).probe().first(&["gpu.egl", "gpu.egl_index"]), ["?", "?"]);
    }
}

/// Needs Mesa's EGL: Debian's `libegl1` and `libegl-mesa0`.
#[test]
fn mesas_real_software_device_is_no_match() {
    let rig = on(Scenario::h100().real(Library::Egl));
    let seen = rig.probe();
    assert_eq!(seen.all("gpu.egl"), ["false"]);
    // A developer's machine may list its own GPU as well.
    assert_has(&seen.why("gpu.egl_index"), &["EGL lists only"]);
    assert_has(&rig.table(), &["software renderer"]);
}
