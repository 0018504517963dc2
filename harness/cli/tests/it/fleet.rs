//! Building once, running in shards on several machines, and merging.

use std::fs;

use gpugate_capabilities::Machine;
use gpugate_testkit::{Page, Project, Scenario};

use crate::cli::{command, gpugate, shell};
use crate::report::cells;

const SLURM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../ci/slurm");
const TESTS: &str = r#"use gpugate::gpu_test;
use rstest::rstest;
gpugate::main!();

#[gpu_test]
#[rstest]
fn copies(#[values(1, 2, 3, 4, 5, 6, 7, 8)] _size: u8) {
    if std::env::var_os("HANG").is_some() {
        std::thread::sleep(std::time::Duration::from_secs(600));
    }
}

#[gpu_test(requires = "gpu.sm >= 9.0")]
fn managed() {}

#[gpu_test(exclusive, xfail(when = "gpu.sm < 8.0", bug = "FIXTURE-1"))]
fn known(gpu: gpugate::Gpu) { assert!(gpu.sm().0 >= 8) }

mod four_gpus {
    #[gpugate::gpu_test(gpus = 4)]
    fn ring() {}
}
"#;

fn archived(name: &str) -> Project {
    let project = Project::new(name).test("gpu", TESTS).on(&Scenario::h100());
    let archive = ["nextest", "archive", "--archive-file=tests.tar.zst"];
    project.output(project.command(env!("CARGO")).args(archive)).exited(0);
    gpugate(&project, "run --save-lane h100").exited(0);
    project
}

#[test]
fn three_shards_on_two_machines_give_each_test_once_for_each() {
    let mut project = archived("fleet-shards");
    let mut files = Vec::new();
    for scenario in [Scenario::h100(), Scenario::t4()] {
        project = project.on(&scenario);
        for shard in 1..=3 {
            let run = format!("run --archive-file tests.tar.zst -- --partition hash:{shard}/3");
            let output = project.path("records").join(files.len().to_string());
            project.output(command(&project, &run).env("GPUGATE_OUTPUT", &output)).exited(0);
            files.push(output);
        }
    }
    let mut expected = Vec::new();
    for (machine, known, managed) in
        [("NVIDIA H100 80GB HBM3", "pass", "pass"), ("Tesla T4", "xfail", "skip")]
    {
        let copies = (1..=8).map(|size| format!("copies::_size_{size}_{size} pass"));
        let others = [
            "four_gpus::ring skip".to_owned(),
            format!("known {known}"),
            format!("managed {managed}"),
        ];
        expected.extend(copies.chain(others).map(|cell| format!("{machine}, linux {cell}")));
    }
    assert_eq!(cells(gpugate(&project, "report records --json").exited(0)), expected);
    gpugate(&project, "report records").says("Green: 1 failed as expected, 18 passed, 3 skipped");

    fs::remove_dir_all(&files[4]).unwrap();
    gpugate(&project, "report records").exited(1).says("Tesla T4, linux: missing shard 2/3");
}

#[test]
fn the_manual_can_be_followed_from_top_to_bottom() {
    let project = Project::new("fleet-manual").test("gpu", TESTS).on(&Scenario::h100());
    let page = Page::read("docs/ci.md");
    for block in &page.blocks("toml") {
        project.write(block.lines().next().unwrap().trim_start_matches("# "), block);
    }
    project.output(&mut shell(&project, &page.blocks("sh").concat())).exited(0);
    assert!(project.read("summary.md").starts_with("## gpugate: Green\n\n10 passed, 1 skipped"));

    let formats = Page::read("docs/file-formats.md");
    project.write("example.json", &formats.blocks("json")[0]);
    gpugate(&project, "plan --machine example.json managed").exited(0).says("gpu.sm is 7.5");
    project.write("example.jsonl", &formats.blocks("jsonl")[0]);
    gpugate(&project, "report example.jsonl").exited(0).says("Green: 1 passed on t4");
    Machine::builtin_names()
        .for_each(|name| assert!(page.text.contains(&format!("`{name}`")), "{name}"));
}

#[test]
#[ignore = "needs root and Slurm's daemons; see ci/slurm/with-cluster"]
fn a_slurm_array_is_green_unless_a_shard_is_cancelled() {
    let project = archived("fleet-slurm");
    let in_cluster = |script: &str| {
        let mut command = shell(&project, r#""$SLURM/with-cluster" sh -c "$SCRIPT""#);
        project.output(command.env("SLURM", SLURM).env("SCRIPT", script))
    };
    let submit = r#""$SLURM/submit" tests.tar.zst h100 3"#;
    in_cluster(submit).exited(0).says("Green: 10 passed, 1 skipped on h100");
    let cancel =
        "until grep -qs Starting target/gpugate-slurm/*/shard-1.log; do sleep 1; done; scancel 1";
    let script = format!("rm -r target/gpugate-slurm; ({cancel}) & HANG=1 {submit}");
    in_cluster(&script).exited(1).says("missing shard 2/3, 3/3").says("Red: ");
}
