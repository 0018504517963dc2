//! The guards, under plain nextest and `gpugate run`, and saving lanes.

use gpugate_rules::Lane;
use gpugate_testkit::{Gpu, Library, Project, Ran, Runner, Scenario, Status};

use crate::cli::{command, gpugate};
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
    gpugate(&project, "run host").exited(0);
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
    gpugate(&project, "run --lane h100 host").exited(0);
    gpugate(&project, "run --lane h100 --test gpu").exited(0);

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
