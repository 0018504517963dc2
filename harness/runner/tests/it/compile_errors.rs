//! What would drop a test, or could never hold, does not compile.

use gpugate_testkit::{Project, Runner, Status};

#[test]
fn mistakes_are_compile_errors() {
    let mistakes = [
        ("#[test] fn bare() {}", "`test` is ambiguous"),
        ("mod inner { #[test] fn bare() {} }", "`test` is ambiguous"),
        ("#[rstest] #[case(1)] fn bare(#[case] _n: u8) {}", "`test` is ambiguous"),
        (
            "#[rstest] #[gpu_test] #[case(1)] #[case(2)] fn f(#[case] _n: u8) {}",
            "goes above `#[rstest]`",
        ),
        ("#[gpugate::mark(exclusive)] fn f() {}", "needs a `#[gpu_test]`"),
        ("#[gpu_test] fn f(_n: u8) {}", "only a `Gpu` can be passed"),
        ("#[gpu_test] fn f() -> u8 { 0 }", "a test returns"),
        ("#[gpu_test(exclusiv)] fn f() {}", "did you mean `exclusive`?"),
        (
            "#[gpu_test(requires = \"gpu.concurent_managed_access\")] fn f() {}",
            "^ did you mean `gpu.concurrent_",
        ),
        ("#[gpu_test(requires = \"gpu.count >= 2\")] fn f() {}", "write `gpus = N`"),
        ("#[gpu_test(xfail(matches = \"x\"))] fn f() {}", "`xfail` needs `bug`"),
        ("#[gpu_test(xfail(bug = \"nvbug 0000\"))] fn f() {}", "is a placeholder"),
        (
            "#[gpu_test(xfail(bug = \"FIXTURE-1\", strict = false))] fn f() {}",
            "`xfail` needs `matches`",
        ),
        ("#[gpu_test(threads = 0)] fn f() {}", "an integer from 1"),
        ("#[gpu_test(timeout = 30)] fn f() {}", "a time with its unit"),
        ("fn f() -> bool { gpugate::holds!(\"gpu.sm >= 90\") }", "did you mean `9.0`?"),
        ("gpugate::mark_module!(gpus = \"3..2\");", "a range such as"),
    ];
    let mut project = Project::new("mistakes");
    for (index, (code, _)) in mistakes.iter().enumerate() {
        let source =
            format!("use gpugate::gpu_test;\nuse rstest::rstest;\ngpugate::main!();\n{code}\n");
        project = project.test(&format!("case{index}"), &source);
    }
    let project = project.test("unclaimed", "gpugate::main!(plain_tests);\n");
    let build =
        |name: &str| project.output(project.command(env!("CARGO")).args(["build", "--test", name]));
    for (index, (_, said)) in mistakes.iter().enumerate() {
        build(&format!("case{index}")).exited(101).says(said);
    }
    build("unclaimed").exited(101).says("plain_tests_need_macro_use_extern_crate_gpugate");
}

#[test]
fn plain_tests_can_be_taken_over_and_the_wrong_harness_is_noticed() {
    let taken = "#[macro_use(test)]\nextern crate gpugate;\ngpugate::main!(plain_tests);\n\
        mod inner {\n#[test] fn bare() { panic!(\"it ran\") }\n\
        #[rstest::rstest] #[case(1)] fn cases(#[case] n: u8) { assert_eq!(n, 1) }\n}\n";
    let project = Project::new("takeover").test("taken", taken);
    let project = project.file("tests/default.rs", "#[gpugate::gpu_test]\nfn lost() {}\n");
    let ran = project.run(Runner::Nextest, &[]);
    let expected = [
        ("inner::bare", Status::Fail),
        ("inner::cases::case_1", Status::Pass),
        ("lost", Status::Fail),
    ];
    assert_eq!(
        ran.statuses(),
        expected.map(|(name, status)| (name.to_owned(), status)).into(),
        "{ran}"
    );
    ran.says("it ran").says("give its target `harness = false`");
}
