//! The guards, under plain nextest and `gpugate run`, and saving lanes.

use gpugate_rules::Lane;
use gpugate_testkit::{Gpu, Library, Project, Ran, Runner, Scenario, Status};

use crate::cli::{command, gpugate, path_without_nextest};
use crate::run::seal;

const SUITE: &str = r#"
use gpugate::gpu_test;
gpugate::main!();

#[gpugate::fact]
fn roomy(gpu: gpugate::Gpu) -> bool { gpu.memory() > 20 << 30 }

#[gpu_test(requires = "custom.roomy && !env('ELSEWHERE')")]
fn large() {}

#[gpu_test(requires = "gpu.egl")]
fn draws() {}

#[gpu_test(gpus = 2)]
fn pair() {}

#[gpu_test(gpus = 0)]
fn host() { assert!(std::env::var_os("FAIL").is_none()) }

#[gpu_test]
fn samples() { gpugate::skip!("no sample") }

#[gpu_test]
fn shy() { if std::env::var_os("SHY").is_some() { gpugate::skip!("not today") } }

#[gpu_test(skip(when = "driver.version >= 590.0", reason = "hangs", bug = "FIXTURE-1"))]
fn regressed() {}

#[cfg(feature = "cuda")]
mod kernels {
    #[gpugate::gpu_test]
    fn add() {}
}
"#;

const ONE_TEST: &str = "gpugate::main!();\n#[gpugate::gpu_test]\nfn extra() {}";

fn project(name: &str) -> Project {
    let project = Project::new(name).manifest("[features]\ncuda = []\n");
    project.test("gpu", SUITE).on(&Scenario::h100())
}

fn nextest(project: &Project, variables: &[(&str, &str)]) -> Ran {
    project.output(project.runner(Runner::Nextest).envs(variables.iter().copied()))
}

fn failures(ran: &Ran) -> Vec<String> {
    ran.statuses().into_iter().filter(|(_, status)| *status == Status::Fail).map(|t| t.0).collect()
}

fn saved(project: &Project) -> Lane {
    serde_json::from_str(&project.read("ci/machines/h100.json")).unwrap()
}

#[test]
fn expect_fails_every_gpu_test_where_it_does_not_hold() {
    let project = project("lanes-expect");
    nextest(&project, &[("GPUGATE_EXPECT", "gpu.sm == 9.0")]).exited(0);
    let unmet = nextest(&project, &[("GPUGATE_EXPECT", "gpu.count >= 2")]);
    assert_eq!(failures(unmet.exited(100).says("gpu.count >= 2")).len(), 6);
    assert_eq!(unmet.statuses()["host"], Status::Pass);
    let hidden = nextest(&project, &[("GPUGATE_EXPECT", "cuda"), ("CUDA_VISIBLE_DEVICES", "")]);
    assert_eq!(failures(hidden.exited(100).says("hidden by CUDA_VISIBLE_DEVICES")).len(), 6);
    nextest(&project, &[("GPUGATE_EXPECT", "cdua")]).exited(104).says("did you mean `cuda`");
    let project = project.on(&Scenario::no_gpu()).env("GPUGATE_EXPECT", "cuda");
    gpugate(&project, "run").exited(100).says("GPUGATE_EXPECT asks for");
    project.run(Runner::CargoTest, &[]).exited(101);

    project.write("tests/gpu.rs", "gpugate::main!(); #[gpugate::test] fn host() {}");
    gpugate(&project, "run").exited(1).says("GPUGATE_EXPECT asks for");
    project.run(Runner::Nextest, &[]).exited(104).says("GPUGATE_EXPECT asks for");
    gpugate(&project, "run host").exited(0).says("The filter picked no GPU test");
}

#[test]
fn a_lane_holds_plain_nextest_to_what_it_ran() {
    let project = project("lanes-nextest");
    let lane = ("GPUGATE_LANE", "h100");
    nextest(&project, &[lane]).exited(104).says("unknown lane `h100`");
    gpugate(&project, "run --save-lane h100").exited(0).says("saved the lane");
    nextest(&project, &[("GPUGATE_LANE", "h10")]).exited(104).says("did you mean `h100`");
    assert_eq!(nextest(&project, &[lane]).exited(0).statuses()["pair"], Status::Skip);

    let shy = nextest(&project, &[lane, ("SHY", "1")]);
    assert_eq!(failures(shy.exited(100).says("gpugate run --save-lane h100")), ["shy"]);
    let hidden = nextest(&project, &[lane, ("CUDA_VISIBLE_DEVICES", "")]);
    assert_eq!(
        failures(hidden.says("hidden by")),
        ["draws", "large", "regressed", "samples", "shy"]
    );

    let project = project.on(&Scenario::h100().without(Library::Egl));
    assert_eq!(failures(nextest(&project, &[lane]).says("gpu.egl is true in the lane")), ["draws"]);
    let project = project.on(&Scenario::t4());
    assert!(failures(nextest(&project, &[lane]).says("custom.roomy")).contains(&"large".into()));

    let card = Gpu { name: "NVIDIA H100 PCIe".into(), memory: 79 << 30, ..Gpu::h100() };
    let upgraded = Scenario { driver_version: "595.10.01".into(), ..Scenario::of([card]) };
    let project = project.on(&upgraded);
    assert_eq!(nextest(&project, &[lane]).exited(0).statuses()["regressed"], Status::Skip);
    gpugate(&project, "run --lane h100").exited(0);
}

#[test]
fn a_lane_misses_whole_sets_of_tests() {
    let project =
        project("lanes-lost").test("extra", ONE_TEST).manifest("required-features = ['cuda']\n");
    gpugate(&project, "run --save-lane h100 --features cuda").exited(0);
    gpugate(&project, "run --lane h100 -- --features cuda").exited(0);

    for arguments in ["", "''", "-p lanes-lost", "-- --partition hash:1/2"] {
        let lost = gpugate(&project, &format!("run --lane h100 {arguments}"));
        lost.exited(1).says("every test of lanes-lost::extra, module `kernels` of lanes-lost::gpu");
        assert!(seal(&lost).complaints[0].ends_with("`gpugate run --save-lane h100`"));
    }
    for filter in ["host", "--test gpu"] {
        let lifted = "lane `h100` was not checked for lost tests";
        gpugate(&project, &format!("run --lane h100 {filter}")).exited(0).says(lifted);
        gpugate(&project, "report").exited(0).says(lifted);
    }
    let mut serial = command(&project, "run --lane h100 -- -- --test-threads=1");
    project.output(serial.env("PATH", path_without_nextest())).exited(1).says("module `kernels`");

    let project = project.env("GPUGATE_LANE", "h100");
    gpugate(&project, "run").exited(1);
    gpugate(&project, "run --save-lane h100").exited(0);
    gpugate(&project, "run").exited(0);
}

#[test]
fn a_lane_misses_a_set_of_tests_that_is_now_ignored() {
    let source = r#"gpugate::main!();
        #[gpugate::test] fn host() {}
        mod kernels {
            #[gpugate::gpu_test] #[cfg_attr(not(feature = "cuda"), ignore)] fn add() {}
        }
        mod soak { #[gpugate::gpu_test] #[ignore] fn overnight() {} }"#;
    let project = project("lanes-ignored").file("tests/gpu.rs", source);
    gpugate(&project, "run --save-lane h100 --features cuda").exited(0);
    gpugate(&project, "run --lane h100 --features cuda").exited(0);
    gpugate(&project, "run --lane h100")
        .exited(1)
        .says(": module `kernels` of lanes-ignored::gpu.");
    gpugate(&project, "run --lane h100 -- --run-ignored all").exited(0);

    gpugate(&project, "run --save-lane h100 -- --run-ignored all").exited(0);
    gpugate(&project, "run --lane h100 --features cuda").exited(1).says("module `soak`");
}

#[test]
fn a_lane_is_saved_whole_or_not_at_all() {
    let member = "[package]\nname = 'lanes-member'\nedition = '2024'\n";
    let project = project("lanes-save")
        .manifest("[dependencies]\nlanes-member = { path = 'member' }\n")
        .file("member/Cargo.toml", member)
        .file("member/src/lib.rs", "#[test] fn plain() {}");
    gpugate(&project, "run --save-lane h100 --workspace").exited(0);
    let (text, lane) = (project.read("ci/machines/h100.json"), saved(&project));
    for fact in ["custom.roomy", "env('ELSEWHERE')", "lib.cublas", "gpu.warp_size"] {
        assert!(text.contains(fact), "{fact}");
    }
    let suite = lane.suite.unwrap();
    assert_eq!(Vec::from_iter(suite.tests.values().map(|names| names.len())), [1, 7]);
    assert_eq!(Vec::from_iter(suite.body_skips.values().flatten()), ["samples"]);

    gpugate(&project, "run --lane h100 -p lanes-member")
        .exited(0)
        .says("left out packages of lane `h100`: lanes-save");

    let save = |project: &Project, arguments: &str, variables: &[(&str, &str)]| {
        let mut save = command(project, &format!("run --save-lane h100 {arguments}"));
        let ran = project.output(save.envs(variables.iter().copied()));
        assert_eq!(project.read("ci/machines/h100.json"), text, "{ran}");
        ran
    };
    save(&project, "-p lanes-member", &[]).exited(0);
    project.write(".config/nextest.toml", "[profile.default]\ndefault-filter = 'test(host)'\n");
    save(&project, "--workspace", &[]).exited(0);
    project.write(".config/nextest.toml", "[profile.default]\ndefault-filter = 'kind(lib)'\n");
    save(&project, "--workspace", &[]).exited(0);
    project.write(".config/nextest.toml", "");
    save(&project, "", &[("FAIL", "1")]).exited(100).says("the lane is not saved");
    save(&project, "", &[("CUDA_VISIBLE_DEVICES", "")]).exited(1).says("it has a GPU");
    let project = project.on(&Scenario::h100().failing("cuInit", 803));
    save(&project, "", &[]).exited(100);
    save(&project, "-p lanes-member", &[]).exited(3).says("broken");
}

/// Three tests for the host, and two for the GPU behind a feature.
const MOSTLY_HOST: &str = r#"gpugate::main!();
#[gpugate::test] fn parses() {}
#[gpugate::test] fn prints() {}
#[gpugate::test] fn sorts() {}
#[cfg(feature = "cuda")] #[gpugate::gpu_test] fn adds() {}
#[cfg(feature = "cuda")] #[gpugate::gpu_test] fn copies() {}
"#;

fn saved_with_cuda(name: &str, source: &str) -> Project {
    let project = project(name).file("tests/gpu.rs", source);
    gpugate(&project, "run --save-lane h100 --features cuda").exited(0);
    project
}

#[test]
fn a_lanes_gpu_must_be_there_whatever_is_built() {
    let project = saved_with_cuda("lanes-gpu", MOSTLY_HOST).on(&Scenario::no_gpu());
    let missing = "lane `h100` has a GPU, and here the GPU stack is absent";
    gpugate(&project, "run --lane h100").exited(1).says(missing);
    gpugate(&project, "run --lane h100 parses").exited(1).says(missing);
    nextest(&project, &[("GPUGATE_LANE", "h100")]).exited(104).says(missing);
    gpugate(&project, "report").exited(1).says(missing);
    project.output(command(&project, "plan").env("GPUGATE_LANE", "h100")).exited(1).says(missing);

    // No binary is listed, so none can say what machine this is.
    let nothing = "-- -E none() --no-tests=pass";
    gpugate(&project, &format!("run --lane h100 {nothing}")).exited(1).says(missing);
    let project = project.on(&Scenario::h100());
    gpugate(&project, &format!("run --lane h100 {nothing}")).exited(0);
}

#[test]
fn a_test_that_a_feature_drops_is_lost_and_one_that_was_deleted_is_not() {
    let project = saved_with_cuda("lanes-single", MOSTLY_HOST);
    gpugate(&project, "run --lane h100")
        .exited(1)
        .says("`adds` of lanes-single::gpu, `copies` of lanes-single::gpu")
        .says("`gpugate plan --update-lane h100 --features=cuda`");
    let edited =
        MOSTLY_HOST.replace("fn adds", "fn sums").replace("#[gpugate::test] fn sorts", "//");
    project.write("tests/gpu.rs", &edited);
    gpugate(&project, "run --lane h100 --features cuda").exited(0);
}

#[test]
fn a_lanes_tests_are_put_right_without_a_gpu() {
    let hopper = "mod hopper { #[gpugate::gpu_test] fn sm_90_tma() {}
        #[gpugate::gpu_test] fn sm_90_wgmma() {} }";
    let project = saved_with_cuda("lanes-update", &format!("{MOSTLY_HOST}{hopper}"));
    let machine = saved(&project).machine;
    project.write("tests/gpu.rs", MOSTLY_HOST);
    gpugate(&project, "run --lane h100 -F cuda").exited(1).says("module `hopper`");

    let project = project.on(&Scenario::no_gpu());
    gpugate(&project, "plan --update-lane h100 sorts").exited(2);
    gpugate(&project, "plan --update-lane h100 -F cuda")
        .exited(0)
        .says("h100: 0 tests added, 2 removed: lanes-update::gpu hopper::sm_90_tma");
    assert_eq!(saved(&project).machine, machine);
    let project = project.on(&Scenario::h100());
    gpugate(&project, "run --lane h100 -F cuda").exited(0);
    gpugate(&project, "run --lane h100").exited(1).says("`adds`");
}

#[test]
fn a_lane_permits_no_skip_that_it_cannot_decide_and_no_lost_device() {
    let source = "gpugate::main!();\n#[gpugate::gpu_test(each_gpu)] fn on_each() {}\n";
    let project = project("lanes-undecided").file("tests/gpu.rs", source).on(&Scenario::gpus(2));
    gpugate(&project, "run --save-lane h100").exited(0);
    let added = "#[gpugate::gpu_test(requires = \"tool('no-such-nvcc')\")] fn compiles() {}";
    project.write("tests/gpu.rs", &format!("{source}{added}"));
    let ran = gpugate(&project, "run --lane h100");
    assert_eq!(failures(ran.exited(100).says("cannot tell whether it should run")), ["compiles"]);
    gpugate(&project, "run --save-lane h100").exited(0);
    gpugate(&project, "run --lane h100").exited(0);
    let ran = nextest(&project, &[("GPUGATE_LANE", "h100"), ("CUDA_VISIBLE_DEVICES", "0")]);
    assert_eq!(failures(ran.says("on 2 GPUs, but here it would have 1")), ["on_each"]);
}

#[test]
fn a_lane_is_saved_only_where_a_gpu_test_ran_unless_that_is_meant() {
    let project = project("lanes-idle").file("tests/gpu.rs", MOSTLY_HOST);
    gpugate(&project, "run --save-lane h100").exited(1).says("--allow-no-gpu-tests");
    assert!(!project.path("ci/machines/h100.json").exists());
    gpugate(&project, "run --save-lane h100 -F cuda").exited(0);
    gpugate(&project, "run --save-lane h100").exited(1).says("no GPU test ran");

    let project = project.on(&Scenario::no_gpu());
    gpugate(&project, "run --save-lane cpu -F cuda").exited(1).says("no GPU test ran");
    gpugate(&project, "run --save-lane cpu -F cuda --allow-no-gpu-tests").exited(0);
    gpugate(&project, "run --save-lane cpu -F cuda").exited(0);
    gpugate(&project, "run --lane cpu -F cuda").exited(0);
}

#[test]
fn a_lane_misses_its_skiplists() {
    let project = project("lanes-lists").file("skiplists/gpu.toml", "");
    gpugate(&project, "run --save-lane h100").exited(0);
    std::fs::remove_dir_all(project.path("skiplists")).unwrap();
    gpugate(&project, "run --lane h100").exited(2).says("was saved with skiplists");
    nextest(&project, &[("GPUGATE_LANE", "h100")]).exited(104).says("was saved with skiplists");
    gpugate(&project, "plan --update-lane h100").exited(0);
    gpugate(&project, "run --lane h100").exited(0);
}

#[test]
fn coverage_goes_by_what_a_lanes_job_builds() {
    let project = saved_with_cuda("lanes-coverage", MOSTLY_HOST);
    let deny = |options: &str| gpugate(&project, &format!("plan --deny-uncovered {options}"));
    deny("-F cuda").exited(0).says("Covered: 5 tests");
    deny("").exited(1).says("lane `h100` has tests that this build lacks");
    deny("--json").exited(1).says("\"problems\"");

    let new = "#[gpugate::gpu_test] fn new() {}";
    let stub = "#[cfg(not(feature = \"cuda\"))] #[gpugate::test] fn stub() {}";
    project.write("tests/gpu.rs", &format!("{MOSTLY_HOST}{new}"));
    deny("-F cuda").exited(0).says("Covered: 6 tests");
    project.write("examples/demo.rs", "fn main() {}");
    deny("-F cuda --examples").exited(1).says("lanes-coverage::example/demo");

    project.write("tests/gpu.rs", &format!("{MOSTLY_HOST}{new}{stub}"));
    gpugate(&project, "run --save-lane h100").exited(0);
    deny("-F cuda").exited(1).says("No machine would run 2 tests").says("has fewer features");

    project.write(".config/nextest.toml", "[profile.default]\ndefault-filter = '!test(adds)'\n");
    gpugate(&project, "run --save-lane h100 -F cuda").exited(0);
    deny("-F cuda").exited(1).says("nextest's default filter left it out");
    gpugate(&project, "run --lane h100 -F cuda").exited(0).says("default filter left tests out");
}

#[test]
fn a_lane_that_was_saved_with_activity_fails_a_test_that_stops_working() {
    let source = r#"mod support;
        gpugate::main!();
        #[gpugate::gpu_test] fn queries() {}
        #[gpugate::gpu_test] fn computes() {
            let memory = support::allocate(3 << 30);
            if std::env::var_os("IDLE").is_none() { support::run_a_kernel() }
            std::thread::sleep(std::time::Duration::from_millis(500));
            support::free(memory);
        }"#;
    let project = project("lanes-activity").support().file("tests/gpu.rs", source);
    let save = "run --save-lane h100 --activity";
    gpugate(&project, save).exited(1).says("none could be watched: CUPTI was not found");

    let project = project.on(&Scenario::h100().software("libcupti.so.13", [13, 0, 0]));
    gpugate(&project, save).exited(0);
    gpugate(&project, "run --save-lane h100").exited(0);
    let lane = saved(&project);
    assert!(lane.peaks[&"lanes-activity::gpu".into()]["computes"].0 >= 3 << 30);
    let worked = lane.suite.unwrap().worked.unwrap();
    assert_eq!(Vec::from_iter(worked.values().flatten()), ["computes"]);

    gpugate(&project, "run --lane h100").exited(0);
    let idle = nextest(&project, &[("GPUGATE_LANE", "h100"), ("IDLE", "1")]);
    assert_eq!(failures(idle.says("launched and copied nothing")), ["computes"]);
    let project = project.on(&Scenario::h100());
    let unwatched = gpugate(&project, "run --lane h100");
    assert_eq!(failures(unwatched.exited(100).says("could not be watched")), ["computes"]);
}

/// Every later release must read these files, so they are never written again.
#[test]
fn lanes_of_every_version_open_whole() {
    for (text, watches_activity) in [
        (include_str!("../samples/machine-v1.json"), false),
        (include_str!("../samples/lane-v2.json"), true),
    ] {
        let lane: Lane = serde_json::from_str(text).unwrap();
        assert_eq!(lane.watches_activity(), watches_activity);
        let mut expected: serde_json::Value = serde_json::from_str(text).unwrap();
        expected["format"] = 2.into();
        expected["suite"]["has_skiplists"] = (expected["suite"]["has_skiplists"] == true).into();
        assert_eq!(serde_json::to_value(&lane).unwrap(), expected);
    }
}

#[test]
fn a_lane_of_version_1_still_tells_a_deleted_test_from_a_dropped_one() {
    let project = saved_with_cuda("lanes-v1", MOSTLY_HOST);
    let mut lane: serde_json::Value = serde_json::to_value(saved(&project)).unwrap();
    lane["format"] = 1.into();
    lane["suite"] = serde_json::json!({ "tests": lane["suite"]["tests"], "body_skips": {} });
    project.write("ci/machines/h100.json", &lane.to_string());
    gpugate(&project, "run --lane h100").exited(1).says("`adds`");

    project.write("tests/gpu.rs", &MOSTLY_HOST.replace("fn adds", "fn sums"));
    gpugate(&project, "run --lane h100 -F cuda").exited(0);
    // It does not say which features its job builds, and so cannot vouch for the new name.
    gpugate(&project, "plan --deny-uncovered -F cuda").exited(1).says("--update-lane");
    gpugate(&project, "plan --update-lane h100 -F cuda").exited(0);
    gpugate(&project, "plan --deny-uncovered -F cuda").exited(0);
}
