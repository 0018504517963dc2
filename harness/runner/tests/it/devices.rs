//! Hosts with several GPUs.

use gpugate_testkit::{Project, Runner, Scenario};

use crate::expect::Expect::Skipped;
use crate::expect::{XFAILS, check};
use crate::watch::take_journal;

const H100: &str = "sm9 egl1";
const T4: &str = "sm7 egl0";

#[test]
fn on_an_unequal_pair_each_test_sees_its_own_device_as_device_0() {
    let project = Project::new("unequal").fixture("devices").on(&Scenario::unequal_pair());
    for runner in Runner::BOTH {
        let table = [
            (
                "mixes_two_devices",
                Skipped,
                "gpu.sm is 9.0 on GPU 0 (NVIDIA H100 80GB HBM3); needs gpu.memory",
            ),
            ("peers", Skipped, "needs 2 GPUs with peer access"),
            ("twins", Skipped, "needs 2 GPUs of one model"),
            ("each", XFAILS, "it ran on GPU 1 (Tesla T4)"),
        ];
        check(&project.run(runner, &["--test-threads=4"]), runner, 16, &table);
        let seen = |test| take_journal(&project, test);
        assert_eq!(seen("older"), [T4]);
        assert_eq!(seen("newer"), [H100]);
        assert_eq!(seen("pair"), [format!("{H100} + {T4}")]);
        assert_eq!(seen("each"), [T4, H100]);
        seen("spread");

        let mut command = project.runner(runner);
        project
            .output(command.args(["--test-threads=4", "spread"]).env("FIXTURE_MEET", "1"))
            .exited(0);
        let mut spread = seen("spread");
        spread.dedup();
        assert_eq!(spread, [T4, H100]);
    }
}

#[test]
fn leases_stay_inside_the_callers_mask() {
    let project = Project::new("masked").fixture("devices").on(&Scenario::gpus(4));
    let project = project.env("CUDA_VISIBLE_DEVICES", "3,0,2");
    for runner in Runner::BOTH {
        let table = [("older", Skipped, "gpu.sm is 9.0"), ("mixes_two_devices", Skipped, "")];
        check(&project.run(runner, &["--test-threads=16"]), runner, 16, &table);
        assert_eq!(take_journal(&project, "all"), ["sm9 egl3 + sm9 egl0 + sm9 egl2"]);
        assert_eq!(take_journal(&project, "each"), ["sm9 egl0", "sm9 egl2", "sm9 egl3"]);
    }
    assert!(project.fake().events().iter().all(|event| event.device != Some(1)));
}
