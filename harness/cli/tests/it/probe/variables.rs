//! Conditions on the value of an environment variable.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use gpugate_testkit::{Project, Runner, Scenario, Status};
use serde_json::{Value as Json, json};

use super::on;
use crate::cli::{command, gpugate};

#[test]
fn a_value_is_compared_as_exact_text() {
    let rig = on(Scenario::no_gpu()).env("BACKEND", "cuda").env("EMPTY", "").env("CI", "false");
    for (condition, code) in [
        ("env('BACKEND') == 'cuda'", 0),
        ("env('BACKEND') == 'CUDA'", 1),
        ("env('BACKEND') == 'cu*'", 1),
        ("env('BACKEND') != 'cuda'", 1),
        ("env('BACKEND') != 'hip'", 0),
        ("env('BACKEND') in ['hip', 'cuda']", 0),
        ("env('BACKEND') in ['hip', 'sycl']", 1),
        ("env('BACKEND') ~ 'cu*'", 0),
        ("env('BACKEND') ~ 'cu'", 1),
        ("env('EMPTY') && env('EMPTY') == ''", 0),
        ("env('NOT_SET') == '' || env('NOT_SET') ~ '*'", 1),
        ("env('NOT_SET') != 'cuda'", 0),
        ("env('CI') == 'true'", 1),
        ("env('CI') == true", 0),
        ("env('BACKEND=cuda')", 2),
    ] {
        assert_eq!(rig.check(condition), code, "{condition}");
    }
}

#[test]
fn a_value_need_not_be_unicode() {
    let project = Project::new("variables-bytes").env("NAME", OsStr::from_bytes(b"caf\xe9"));
    for (condition, code) in [("env('NAME') ~ 'caf*'", 0), ("env('NAME') == 'caf\u{fffd}'", 1)] {
        project.output(command(&project, "probe --check").arg(condition)).exited(code);
    }
}

const SUITE: &str = r#"
use gpugate::{gpu_test, holds};
gpugate::main!();

#[gpu_test(requires = "env('BACKEND') == 'cuda'")]
fn kernels() {}

#[gpu_test(requires = "custom.other_backend")]
fn fallback() {}

#[gpu_test]
fn listed() {}

#[gpu_test]
fn asks() {
    let is_cuda = std::env::var("BACKEND").unwrap() == "cuda";
    assert_eq!(holds!("env('BACKEND') in ['hip', 'cuda']"), is_cuda);
    let mut search = std::process::Command::new("grep");
    search.args(["-r", &std::env::var("TOKEN").unwrap()]);
    search.arg(std::env::var("GPUGATE_RUNTIME_DIR").unwrap());
    assert_eq!(search.output().unwrap().stdout, b"", "the run folder holds the token");
}
"#;

const LIST: &str = r#"
[[skip]]
tests = ["listed"]
when = "env('TOKEN') ~ 'live-*'"
reason = "it would spend money"
"#;

const TOKEN: &str = "test-5f0c1e77";

fn project(name: &str) -> Project {
    let config = "[conditions]\nother_backend = \"env('BACKEND') != 'cuda'\"\n";
    let project = Project::new(name).test("gpu", SUITE).on(&Scenario::h100());
    let project = project.file(".config/gpugate.toml", config).file("skiplists/gpu.toml", LIST);
    project.env("BACKEND", "cuda").env("TOKEN", TOKEN)
}

#[test]
fn markers_lists_names_and_bodies_follow_the_value() {
    let mut project = project("variables-runs");
    for (backend, token, skipped) in
        [("cuda", TOKEN, &["fallback"][..]), ("sycl", "live-93ab", &["kernels", "listed"])]
    {
        project = project.env("BACKEND", backend).env("TOKEN", token);
        for runner in Runner::BOTH {
            let mut statuses = project.run(runner, &[]).exited(0).never_says(token).statuses();
            assert_eq!(statuses.len(), 4);
            statuses.retain(|_, status| *status == Status::Skip);
            assert_eq!(Vec::from_iter(statuses.keys()), skipped);
        }
    }
}

#[test]
fn a_lane_holds_the_truth_of_each_comparison_and_no_value() {
    let project = project("variables-lane");
    gpugate(&project, "run --save-lane cuda").exited(0).never_says(TOKEN);
    let lane: Json = serde_json::from_str(&project.read("ci/machines/cuda.json")).unwrap();
    let mut facts = lane["facts"].as_object().unwrap().clone();
    facts.retain(|name, _| name.starts_with("env"));
    let expected = json!({
        "env('BACKEND') == 'cuda'": true,
        "env('BACKEND') in ['cuda', 'hip']": true,
        "env('TOKEN') ~ 'live-*'": false,
    });
    assert_eq!(json!(facts), expected);
    gpugate(&project, "probe --diff ci/machines/cuda.json").exited(0);

    let backend = "private-backend";
    let project = project.env("BACKEND", backend);
    for (arguments, code, said) in [
        ("plan --machine cuda", 0, "3 run, 1 skip"),
        ("plan kernels", 0, "needs env('BACKEND') == 'cuda', which is false"),
        ("skiplist check", 0, "this entry applies on no saved machine"),
        ("probe --diff ci/machines/cuda.json", 1, "env('BACKEND') == 'cuda'"),
        ("probe --json --check custom.other_backend", 0, "holds"),
        ("facts", 0, "env('BACKEND') != 'cuda'"),
        ("run --lane cuda", 100, "env('BACKEND') == 'cuda' is true in the lane, and is false here"),
        ("report --html target/gpugate/r.html --junit target/gpugate/r.xml", 1, "kernels"),
    ] {
        gpugate(&project, arguments).exited(code).says(said).never_says(TOKEN).never_says(backend);
    }
    let mut search = project.command("grep");
    search.args(["-r", "-e", TOKEN, "-e", backend, "target/gpugate", "ci"]);
    project.output(&mut search).exited(1);
}
