//! `gpugate plan`, on real test binaries.

use std::collections::BTreeMap;

use gpugate_capabilities::Machine;
use gpugate_rules::{Planned, Record};
use gpugate_testkit::{Project, Ran, Runner, Scenario};
use serde_json::{Value as Json, json};

use crate::cli::gpugate;

const TESTS: &str = r#"use gpugate::{Gpu, fact, gpu_test};
gpugate::main!();

#[fact]
fn hopper(gpu: Gpu) -> bool { gpu.sm().0 == 9 }

#[gpu_test]
fn anywhere() {}

#[gpu_test(requires = "gpu.sm >= 8.0", xfail(when = "gpu.name ~ '*L4'", bug = "FIXTURE-1"))]
fn recent() {}

#[gpu_test(requires = "custom.hopper")]
fn learnt() {}

#[gpu_test(requires = "gpu.sm >= 10.0")]
fn future() {}

#[gpu_test(gpus = 4, uncovered = "no runner has four")]
fn four() {}

#[gpu_test]
#[ignore = "slow"]
fn soak() {}
"#;

/// Each test's plan on the first machine.
fn plans(ran: &Ran) -> BTreeMap<String, Json> {
    let all: Json = ran.json();
    let first = |test: &Json| (test["test"].as_str().unwrap().to_owned(), test["plans"][0].clone());
    all["tests"].as_array().unwrap().iter().map(first).collect()
}

#[test]
fn here_agrees_with_a_real_run() {
    let mut project = Project::new("plan-here").test("gpu", TESTS);
    for (scenario, learnt) in
        [(Scenario::h100(), "run"), (Scenario::t4(), "skip"), (Scenario::no_gpu(), "skip")]
    {
        project = project.on(&scenario);
        let planned = gpugate(&project, "plan --json");
        assert!(planned.exited(0).record_files.is_empty(), "a plan is not a run");
        let (plans, ran) = (plans(&planned), project.run(Runner::Nextest, &[]));
        assert_eq!((&plans["learnt"]["plan"], plans.len()), (&json!(learnt), 6));
        for record in ran.records() {
            let Record::Plan(real) = record else { continue };
            let ours = &plans[&real.test];
            assert_eq!(ours["plan"] == "run", ran.results().contains_key(&real.test), "{ours}");
            if let Planned::Skip(reason) = real.plan {
                assert_eq!(ours["reason"], reason.text);
            }
        }
    }
    let project = project.on(&Scenario::h100().failing("cuInit", 803));
    gpugate(&project, "plan")
        .exited(3)
        .says("FAIL plan-here::gpu anywhere  the GPU stack is broken");
    gpugate(&project, "plan --machine t4").exited(0);
    let project = project.on(&Scenario::t4()).env("GPUGATE_EXPECT", "gpu.sm >= 9.0");
    gpugate(&project, "plan").exited(1).says("GPUGATE_EXPECT asks for");
}

#[test]
fn saved_machines_give_a_list_a_matrix_and_the_reasoning() {
    let project = Project::new("plan-saved").test("gpu", TESTS);
    let shown = |arguments| gpugate(&project, arguments).exited(0).stdout.clone();
    insta::assert_snapshot!("list", shown("plan --machine=l4"));
    insta::assert_snapshot!("matrix", shown("plan --machine=t4 --machine=l4 --machine=no-gpu"));
    insta::assert_snapshot!("reasoning", shown("plan --machine=t4 --machine=l4 rec*t"));
    let steps = &plans(&gpugate(&project, "plan --machine=t4 --json recent"))["recent"]["steps"];
    assert_eq!((&steps[0]["outcome"], &steps[0]["place"]["line"]), (&json!("not met"), &json!(10)));

    gpugate(&project, "plan --machine=h10").exited(2).says("unknown machine `h10`").says("h100");
    gpugate(&project, "plan --machine=t4 typo").exited(2).says("no test with `typo` in its name");
    project.write("later.json", r#"{"format": 3}"#);
    gpugate(&project, "plan --machine=later.json").exited(2).says("format version 3");
}

#[test]
fn uncovered_tests_are_denied_until_a_lane_runs_them_or_they_are_declared() {
    let project = Project::new("plan-uncovered").test("gpu", TESTS);
    let deny = || gpugate(&project, "plan --deny-uncovered");
    deny().exited(2).says("there are no lanes");
    let save = |name: &str, lane: &Json| {
        project.write(&format!("ci/machines/{name}.json"), &lane.to_string())
    };
    let mut h100 = json!(Machine::builtin("h100"));
    save("h100", &h100);
    save("t4", &json!(Machine::builtin("t4")));
    insta::assert_snapshot!("uncovered", deny().exited(1).stdout);

    project.write(
        "skiplists/fleet.toml",
        "[[mark]]\ntests = ['future', 'recent']\nuncovered = 'on order'\n",
    );
    deny().exited(1).says("undecided on h100").says("No machine would run 1 test");
    h100["devices"][0]["facts"]["custom.hopper"] = json!(true);
    save("h100", &h100);
    deny()
        .exited(0)
        .says("Covered: 3 tests; 2 knowingly uncovered, 1 ignored")
        .says("marker can go");

    h100["suite"] = json!({ "tests": {}, "body_skips": { "plan-uncovered::gpu": ["learnt"] } });
    save("h100", &h100);
    deny().exited(1).says("its body called `skip!`");
}

#[test]
fn plain_libtest_binaries_are_planned_by_their_skiplists() {
    let project = Project::new("plan-foreign")
        .file("tests/plain.rs", "#[test] fn host() {}\n#[test] fn kernel() {}\n")
        .file("skiplists/all.toml", "[[require]]\ntests = ['kernel']\nrequires = 'gpu.sm >= 8.0'\n")
        .on(&Scenario::t4());
    let words = |arguments| {
        Vec::from_iter(
            plans(&gpugate(&project, arguments)).into_values().map(|p| p["plan"].clone()),
        )
    };
    assert_eq!(words("plan --json"), ["run", "skip"]);
    assert_eq!(words("plan --json --machine=h100"), ["run", "run"]);
}

#[test]
fn built_in_machines_are_assumed_to_have_the_software() {
    let list = r#"[[require]]
        tests = ['compiles']
        requires = "lib.nvrtc >= 12.0 && lib.nvvm && tool('nvcc') && header('cuda.h') && build == debug"
        [[require]]
        tests = ['configured']
        requires = "env('BACKEND')""#;
    let project = Project::new("plan-assumed")
        .file("tests/plain.rs", "#[test] fn compiles() {}\n#[test] fn configured() {}\n")
        .file("skiplists/all.toml", list);
    gpugate(&project, "plan --machine=t4")
        .exited(0)
        .says("t4: 1 run, 1 undecided")
        .says("assuming that build is debug, header('cuda.h') is true, lib.nvrtc is 13.0");
    let all: Json = gpugate(&project, "plan --machine=t4 --json").json();
    assert_eq!(all["assumed"]["t4"]["tool('nvcc')"], true);

    project.write("ci/machines/t4.json", &json!(Machine::builtin("t4")).to_string());
    gpugate(&project, "plan --machine=t4").says("t4: 2 undecided").never_says("assuming");
}
