//! No test vanishes from a target that has `harness = false`.

use gpugate_testkit::Project;

use crate::cli::gpugate;

const OTHER_CRATES: &str = "test-log = { version = '0.2', default-features = false }
tokio = { version = '1', features = ['macros', 'rt', 'time'] }
[features]\nextra = []\n[profile.ci]\ninherits = 'dev'\n";

const KEPT: &str = "#[gpugate::test] fn kept() {}
    #[gpugate::test] #[test_log::test] fn logs() {}
    mod r#type { #[gpugate::test] #[rstest::rstest] #[case(1)] fn cases(#[case] _n: u8) {} }";

#[test]
fn the_compilers_list_decides() {
    let lost = "mod m { use tokio::test; #[test] async fn renamed() { panic!() } }
        macro_rules! write { ($name:ident) => { #[test_log::test] fn $name() { panic!() } } }
        #[cfg(feature = \"extra\")] write!(written);";
    let project = Project::new("dropped")
        .manifest(OTHER_CRATES)
        .file("skiplists/a.toml", "[[mark]]\ntests = 'kept'\ntimeout = '1m'")
        .test("gpu", &format!("gpugate::main!();\n{KEPT}\n{lost}"));
    for command in ["run", "plan", "skiplist check"] {
        gpugate(&project, &format!("{command} --features extra"))
            .exited(1)
            .says("dropped::gpu never runs `m::renamed`, `written`,")
            .says("gpugate init --drop-in");
    }
    gpugate(&project, "run kept")
        .exited(1)
        .says("never runs `m::renamed`,")
        .never_says("`written`");

    let broken = "#[tokio::test] async fn broken() { no_such_function() }";
    project.write("tests/gpu.rs", &format!("gpugate::main!();\n{KEPT}\n{broken}"));
    gpugate(&project, "run").exited(1).says("cannot tell whether").says("no_such_function");

    project.write("tests/gpu.rs", &format!("gpugate::main!();\n{KEPT}\n#[cfg(windows)] {broken}"));
    gpugate(&project, "run").exited(0).says("Green: 3 passed");
}

#[test]
fn unit_tests_that_gpugate_takes_over_are_checked_too() {
    let source = "#![cfg(test)]\n#[macro_use(test)] extern crate gpugate;
        gpugate::main!(plain_tests);
        #[test] fn kept() {}
        #[test_log::test] fn lost() { panic!() }";
    let project = Project::new("dropped-unit")
        .manifest(OTHER_CRATES)
        .manifest("[lib]\nharness = false\n")
        .file("src/lib.rs", source);
    gpugate(&project, "run").exited(1).says("dropped-unit never runs `lost`,");
}
