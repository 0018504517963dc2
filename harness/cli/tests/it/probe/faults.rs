//! Drivers that hang or crash.

use gpugate_testkit::{Fault, Gpu, Scenario};

use super::{Rig, assert_has, on};

/// Long enough for the healthy stages on a loaded machine.
fn impatient(scenario: Scenario) -> Rig {
    on(scenario).env("GPUGATE_PROBE_TIMEOUT", "4s")
}

#[test]
fn a_crash_in_cuinit_is_broken() {
    let seen = on(Scenario::h100().fault("cuInit", Fault::Crash)).probe();
    seen.assert_stack("broken", &["crashed", "SIGSEGV", "in cuInit"]);
}

#[test]
fn a_hang_in_cuinit_is_broken() {
    let seen = impatient(Scenario::h100().fault("cuInit", Fault::Hang)).probe();
    seen.assert_stack("broken", &["timed out after 4s", "in cuInit"]);
    assert_eq!(seen.all("driver.version"), ["580.65.06"]);
}

#[test]
fn a_dead_nvml_loses_only_its_own_facts() {
    for fault in [Fault::Crash, Fault::Hang] {
        let seen = impatient(Scenario::h100().fault("nvmlInit_v2", fault)).probe();
        assert_eq!(seen.first(&["cuda", "gpu.egl", "nvml", "gpu.mig"]), ["true", "true", "?", "?"]);
        assert_has(&seen.why("gpu.mig"), &["in nvmlInit_v2"]);
    }
}

#[test]
fn a_dead_egl_loses_only_its_own_facts() {
    for fault in [Fault::Crash, Fault::Hang] {
        let seen = impatient(Scenario::h100().fault("eglQueryDevicesEXT", fault)).probe();
        assert_eq!(seen.first(&["cuda", "gpu.mig", "gpu.egl"]), ["true", "disabled", "?"]);
        assert_has(&seen.why("gpu.egl"), &["in eglQueryDevicesEXT"]);
    }
}

#[test]
fn what_nvml_said_before_it_died_is_kept() {
    let deadly = Gpu::t4().fault("nvmlDeviceGetMigMode", Fault::Crash);
    let seen = on(Scenario::of([Gpu::h100(), deadly])).probe();
    assert_eq!(seen.all("gpu.mig"), ["disabled", "?"]);
}

#[test]
fn a_timeout_that_does_not_parse_is_refused() {
    let ran = on(Scenario::h100()).env("GPUGATE_PROBE_TIMEOUT", "soon").run(&["probe"]);
    ran.exited(2);
    assert_has(&ran.stderr, &["GPUGATE_PROBE_TIMEOUT"]);
}
