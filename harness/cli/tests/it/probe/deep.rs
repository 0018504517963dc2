//! `probe --deep`.

use gpugate_testkit::{Fault, Gpu, Scenario};

use super::on;

#[test]
fn it_finds_each_device_that_the_plain_probe_takes_for_usable() {
    let gpus = [
        Gpu::h100(),
        Gpu::h100().fault("cuDevicePrimaryCtxRetain", Fault::Error(214)),
        Gpu::h100().fault("cuLaunchKernel", Fault::Unwritten),
        Gpu::h100().fault("cuDevicePrimaryCtxRetain", Fault::Error(46)),
    ];
    let rig = on(Scenario::of(gpus));
    rig.run(&["probe"]).exited(0);
    let ran = rig.run(&["probe", "--deep"]);
    ran.exited(3).says("GPU 0 (NVIDIA H100 80GB HBM3) works");
    ran.says("GPU 1 (NVIDIA H100 80GB HBM3) is sick: it cannot make a context").says("214");
    ran.says("GPU 2 (NVIDIA H100 80GB HBM3) is sick: it cannot run a small kernel");
    ran.says("GPU 3 (NVIDIA H100 80GB HBM3) could not be tried");
    on(Scenario::gpus(2)).run(&["probe", "--deep"]).exited(0);
}

#[test]
fn it_gives_up_on_a_kernel_that_never_ends() {
    let rig = on(Scenario::h100().fault("cuLaunchKernel", Fault::Hang));
    let ran = rig.env("GPUGATE_PROBE_TIMEOUT", "3s").run(&["probe", "--deep"]);
    ran.exited(3).says("is sick").says("running a small kernel");
}
