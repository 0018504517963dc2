//! `#[gpugate::fact]` and named conditions.

use gpugate_testkit::{Project, Runner, Scenario};

use crate::expect::Expect::Skipped;
use crate::expect::{FAILS, check};
use crate::watch::take_journal;

#[test]
fn a_fact_is_read_once_for_each_device_and_one_that_goes_wrong_is_undecided() {
    let config = "[conditions]\nolder = '!custom.hopper && gpu.sm >= 7.0'\n";
    let project = Project::new("facts").fixture("facts").file(".config/gpugate.toml", config);
    let project = project.on(&Scenario::unequal_pair()).env("GPUGATE_PROBE_TIMEOUT", "4s");
    for runner in Runner::BOTH {
        let table = [
            ("needs_never", Skipped, "needs custom.never, which is false"),
            ("needs_errs", FAILS, "the call was refused"),
            ("needs_panics", FAILS, "no such symbol"),
            ("needs_crashes", FAILS, "SIGABRT"),
            ("needs_hangs", FAILS, "timed out after 4s"),
            ("undecided_xfail_excuses_nothing", FAILS, "wrong sum"),
            ("asks_what_is_undecided", FAILS, "undecided: custom.crashes"),
            ("asks_and_should_panic", FAILS, "undecided: custom.crashes"),
            ("asks_and_is_expected_to_fail", FAILS, "undecided: custom.crashes"),
        ];
        check(&project.run(runner, &[]), runner, 12, &table);
        assert_eq!(take_journal(&project, "hopper"), ["NVIDIA H100 80GB HBM3", "Tesla T4"]);
        assert!(take_journal(&project, "unasked").is_empty());
    }

    project.write(".config/gpugate.toml", "[conditions]\noldre = 'gpu.sm < 8.0'\n");
    project
        .run(Runner::CargoTest, &[])
        .exited(101)
        .says("knows no `custom.older`: did you mean `oldre`?");
    project.write(".config/gpugate.toml", "[conditions]\nolder = 'wsl'\nnever = 'wsl'\n");
    project.run(Runner::Nextest, &[]).exited(104).says("`custom.never` is defined twice");
}
