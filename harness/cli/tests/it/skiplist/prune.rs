//! What `prune` takes for evidence.

use gpugate_rules::Outcome::{self, Passed};
use gpugate_testkit::Project;

use super::{LIST, Sandbox, fails, gpugate, machine};

const ACCEPT: &str = "prune runs --accept";

fn xfail(tests: &str, more: &str) -> String {
    format!("[[xfail]]\ntests = {tests}\nbug = 'FIXTURE-7'\n{more}")
}

#[test]
fn only_what_passed_goes() {
    let sandbox = Sandbox::new(&xfail("['fixed', 'broken', 'filtered', 'absent', 'm::*']", ""));
    let (failed, left_out) = (fails("no"), Outcome::NotRun(String::new()));
    let tests = [("fixed", Passed), ("broken", failed.clone()), ("filtered", left_out)];
    sandbox.play(&machine("t4"), &[&tests[..], &[("m::a", Passed), ("m::b", failed)]].concat());
    sandbox.skiplist("prune runs").says("-tests = ['fixed', ").says("Nothing was written");
    sandbox
        .skiplist(ACCEPT)
        .exited(0)
        .says("`m::*` stays: m::a passed on")
        .says("Narrow `tests` to m::b");
    assert_eq!(sandbox.read(LIST), xfail("['broken', 'filtered', 'absent', 'm::*']", ""));
}

#[test]
fn an_entry_stays_for_a_lane_that_has_no_record_or_still_fails() {
    let list = xfail("'a'", "when = 'os == linux'");
    let sandbox = Sandbox::new(&list);
    ["t4", "orin", "windows-wddm"].into_iter().for_each(|lane| sandbox.save_lane(lane, &["a"]));
    sandbox.play(&machine("t4"), &[("a", Passed)]);
    let advice = "Narrow `when` to where `arch == aarch64`";
    sandbox
        .skiplist(ACCEPT)
        .says("a passed on lane t4; a has no record on lane orin.")
        .says(advice);
    sandbox.play(&machine("orin"), &[("a", fails("no"))]);
    sandbox.skiplist(ACCEPT).says("a still fails on lane orin.").says(advice);
    sandbox.play(&machine("orin"), &[("a", Passed)]);
    sandbox.skiplist(ACCEPT).says("both passed and failed on lane orin. Make it a `[[flaky]]`");
    assert_eq!(sandbox.read(LIST), list);
    sandbox
        .skiplist("prune runs/0.jsonl runs/2.jsonl --accept")
        .says("passes on lane orin, lane t4");
    assert_eq!(sandbox.read(LIST), "");
}

#[test]
fn a_lane_that_cannot_run_the_test_holds_no_entry_back() {
    let need = "[[require]]\ntests = 'a'\nrequires = 'gpu.sm >= 8.0'\n";
    let sandbox = Sandbox::new(&format!("{need}\n{}", xfail("'a'", "")));
    sandbox.save_lane("t4", &["a"]);
    sandbox.play(&machine("l4"), &[("a", Passed)]);
    sandbox.skiplist(ACCEPT).exited(0);
    assert_eq!(sandbox.read(LIST), need);
}

#[test]
fn a_pass_counts_against_a_rechecked_skip_and_never_against_what_allows_for_passes() {
    let kept = format!(
        "[[skip]]\ntests = 'hangs'\nreason = 'r'\n[[flaky]]\ntests = 'a'\nbug = 'FIXTURE-7'\n{}",
        xfail("'b'", "strict = false\nmatches = 'no'\n")
    );
    let sandbox = Sandbox::new(&format!("{kept}[[skip]]\ntests = 'fixed'\nreason = 'r'\n"));
    sandbox.play(
        &machine("t4"),
        &[("hangs", fails("no")), ("a", Passed), ("b", Passed), ("fixed", Passed)],
    );
    sandbox.skiplist(ACCEPT).exited(0);
    assert_eq!(sandbox.read(LIST), kept);
}

#[test]
fn a_pass_on_one_device_says_nothing_of_the_entry_for_another() {
    let mut mixed = machine("l4");
    mixed.devices.extend(machine("t4").devices);
    let kept = xfail("'a'", "when = 'gpu.arch == turing'\n");
    let sandbox = Sandbox::new(&format!("{kept}{}", xfail("'a'", "when = 'gpu.arch == ada'\n")));
    sandbox.play(&mixed, &[("a", Passed)]);
    sandbox.skiplist(ACCEPT).exited(0);
    assert_eq!(sandbox.read(LIST), kept);
}

#[test]
fn a_test_behind_a_feature_keeps_its_entry_although_a_namesake_is_built() {
    let source = r#"mod cpu {
            #[test] fn add() {}
            #[test] fn moved() {}
        }
        mod gpu {
            #[test] fn parses() {}
            #[cfg(feature = "cuda")] #[test] fn add() {}
        }"#;
    let project = Project::new("list-namesake").manifest("[features]\ncuda = []\n");
    let project = project.file("src/lib.rs", source);
    project.write(LIST, &xfail("['gpu::add', 'gpu::moved']", ""));
    gpugate(&project, "skiplist prune --accept").exited(0).says("`gpu::add` stays");
    assert_eq!(project.read(LIST), xfail("['gpu::add']", ""));
}
