//! A workspace of several packages.

use gpugate_rules::Verdict;
use gpugate_testkit::{Project, Runner, Scenario};

const PACKAGES: [(&str, &str); 3] =
    [("crates/one-a", "one-a"), ("crates/two", "two"), ("vendor/three", "three")];

#[test]
fn every_package_gets_the_roots_lists_and_takes_its_turn_on_one_slot() {
    let list = "[[xfail]]\ntests = '*'\nbinary = '*::on-gpu'\nbug = 'FIXTURE-1'\n";
    let mut project = Project::new("packages").file("skiplists/known.toml", list);
    let own = project.read("Cargo.toml");
    let gpugate = own.lines().find(|line| line.starts_with("gpugate")).unwrap();
    for (index, (folder, name)) in PACKAGES.into_iter().enumerate() {
        let manifest = format!(
            "[package]\nname = '{name}'\nedition = '2021'\n[dev-dependencies]\n{gpugate}\n\
             [[test]]\nname = 'on-gpu'\nharness = false\n[lib]\nharness = false\n"
        );
        let test = |name: &str, body: &str| {
            format!("gpugate::main!();\n#[gpugate::gpu_test] fn {name}_{index}() {{ {body} }}")
        };
        project = project
            .file(&format!("{folder}/Cargo.toml"), &manifest)
            .file(&format!("{folder}/tests/on-gpu.rs"), &test("fails", "panic!()"))
            .file(
                &format!("{folder}/src/lib.rs"),
                &format!("#![cfg(test)]\n{}", test("passes", "")),
            );
    }
    let root = "[workspace]\nresolver = '3'\nmembers = ['crates/*', 'vendor/three']\n\
        exclude = ['vendor']\n[profile.dev]\ndebug = false\n";
    let project = project.file("Cargo.toml", root).on(&Scenario::h100().exclusive_process());
    for runner in Runner::BOTH {
        let ran = project.run(runner, &[]);
        let results = ran.exited(0).results();
        assert_eq!((ran.record_files.len(), results.len()), (1, 6), "{ran}");
        for (index, (_, package)) in PACKAGES.into_iter().enumerate() {
            let seen = |name: &str| {
                let result = &results[&format!("{name}_{index}")];
                (result.binary.to_string(), result.judgement.verdict)
            };
            assert_eq!(seen("fails"), (format!("{package}::on-gpu"), Verdict::Xfail));
            assert_eq!(seen("passes"), (package.to_owned(), Verdict::Pass));
        }
    }
}
