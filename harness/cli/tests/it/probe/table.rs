//! What plain `gpugate probe` shows.

use gpugate_testkit::EglDevice::{Gpu as EglGpu, Software};
use gpugate_testkit::{Gpu, Scenario};

use super::{assert_has, assert_row, on};

#[test]
fn the_three_indices_stand_side_by_side() {
    let rig = on(Scenario::unequal_pair().egl([Software, EglGpu(0), EglGpu(1)]));
    let table = rig.table();
    assert_row(&table, "0 1 2 NVIDIA H100 80GB HBM3 9.0 79.1GiB disabled passthrough");
    assert_row(&table, "1 0 1 Tesla T4 7.5 15GiB unsupported passthrough");
    assert_row(&table, "- - 0 software renderer");
    for file in ["libcuda.so.1", "libnvidia-ml.so.1", "libEGL.so.1"] {
        assert_has(&table, &[rig.fake.libraries().join(file).to_str().unwrap()]);
    }
    assert!(!table.contains("Problems"), "{table}");
}

#[test]
fn a_gpu_that_the_mask_hides_is_still_listed() {
    let table = on(Scenario::unequal_pair()).mask("1").table();
    assert_row(&table, "0 0 0 Tesla T4");
    assert_row(&table, "- 1 1 NVIDIA H100");
    assert_has(&table, &["CUDA_VISIBLE_DEVICES=\"1\""]);
}

#[test]
fn a_broken_stack_comes_with_its_fix() {
    let ran = on(Scenario::h100().failing("cuInit", 802)).run(&["probe"]);
    ran.exited(3);
    assert_row(&ran.stdout, "- 0 - NVIDIA H100");
    assert_has(&ran.stdout, &["CUDA_ERROR_SYSTEM_NOT_READY", "Fix: start nvidia-fabricmanager"]);
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    let table = on(Scenario::of([Gpu::model("odd\x1b[2J\nname", (9, 0), 1024, 1)])).table();
    assert!(!table.contains('\x1b'), "{table:?}");
    assert!(table.lines().any(|line| line.contains("odd") && line.contains("name")), "{table}");
}
