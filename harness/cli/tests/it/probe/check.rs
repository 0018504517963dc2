//! `probe --check`.

use gpugate_testkit::Scenario;

use super::{assert_has, on};

#[test]
fn one_device_must_meet_the_whole_condition() {
    let rig = on(Scenario::unequal_pair());
    assert_eq!(rig.check("gpu.sm < 8.0"), 0);
    let ran = rig.run(&["probe", "--check", "gpu.sm < 8.0 && gpu.memory > 40GiB"]);
    ran.exited(1);
    assert_has(&ran.stdout, &["gpu.sm is 9.0 on GPU 0", "gpu.memory is 15GiB on GPU 1 (Tesla T4)"]);
}

#[test]
fn no_gpu_is_a_plain_no_and_a_broken_stack_is_not() {
    assert_eq!(on(Scenario::no_gpu()).check("gpu.sm >= 8.0"), 1);
    assert_eq!(on(Scenario::no_gpu()).check("!cuda"), 0);
    let broken = on(Scenario::h100().failing("cuInit", 803));
    for condition in ["gpu.sm >= 8.0", "!cuda", "driver.cuda >= 12.0", "driver.cuda >= 99.0"] {
        let ran = broken.run(&["probe", "--check", condition]);
        assert_eq!(ran.code, Some(3), "{condition}");
        assert_has(&ran.stdout, &["803", "reboot"]);
    }
}

#[test]
fn a_bad_condition_is_bad_usage() {
    let rig = on(Scenario::h100());
    for (condition, hint) in
        [("gpu.smm > 1", "did you mean `gpu.sm`"), ("custom.big", "custom.big")]
    {
        let ran = rig.run(&["probe", "--check", condition]);
        ran.exited(2);
        assert_has(&ran.stderr, &[hint]);
    }
}

#[test]
fn a_named_condition_can_be_checked() {
    let rig = on(Scenario::h100());
    rig.folder.write("Cargo.toml", "[workspace]\n");
    rig.folder.write(
        ".config/gpugate.toml",
        "[conditions]\nbig = \"gpu.memory > 40GiB && env('PATH')\"\n",
    );
    assert_eq!([rig.check("custom.big"), rig.check("!custom.big")], [0, 1]);
}

#[test]
fn with_json_the_standard_output_is_only_the_machine() {
    let ran = on(Scenario::t4()).run(&["probe", "--json", "--check", "gpu.sm >= 8.0"]);
    ran.exited(1);
    serde_json::from_str::<gpugate_capabilities::Machine>(&ran.stdout).unwrap();
    assert_has(&ran.stderr, &["gpu.sm is 7.5"]);
}
