//! Settings, lists and folders that cannot be used stop the run, with the cause.

use std::os::unix::fs::PermissionsExt;

use gpugate_testkit::{Project, Runner, Scenario};

const SOURCE: &str = "gpugate::main!();\n#[gpugate::gpu_test]\nfn subject() {}\n";

#[test]
fn a_value_that_does_not_parse_is_an_error() {
    let project = Project::new("settings").test("gpu", SOURCE).on(&Scenario::h100());
    let binary = project.binary("gpu");
    for (name, value, said) in [
        ("GPUGATE_THREADS_PER_TEST", "0", "an integer from 1 to 1024"),
        ("GPUGATE_ITERATIONS", "lots", "an integer from 1"),
        ("GPUGATE_ISOLATION", "proces", "did you mean `process`?"),
        ("GPUGATE_PROBE_TIMEOUT", "30", "unit"),
        ("GPUGATE_EXPECT", "gpu.sm >= 90", "did you mean `9.0`?"),
        ("GPUGATE_EXPECT", "", "it is empty"),
        ("GPUGATE_EXPECTS", "cuda", "did you mean GPUGATE_EXPECT?"),
        ("GPUGATE_LANE", "h100", "unknown lane `h100`"),
        ("GPUGATE_LOG", "loud", "GPUGATE_LOG"),
        ("GPUGATE_OUTPUT", "/proc/none", "cannot write records"),
        ("GPUGATE_RUNTIME_DIR", "/proc/none", "cannot keep leases"),
    ] {
        project
            .output(project.command(&binary).env(name, value))
            .exited(101)
            .says(said)
            .never_says("... ok");
    }
    project
        .output(project.command(&binary).env("GPUGATE_LOG", "debug"))
        .exited(0)
        .says("a worker started");

    project.write(
        "skiplists/known.toml",
        "[[skip]]\ntests = 'other'\nwhen = 'gpu.concurent_managed_access'\n",
    );
    for runner in Runner::BOTH {
        let ran = project.run(runner, &[]);
        assert_ne!(ran.says("skiplists/known.toml:3:9").says("did you mean").code, Some(0));
    }
}

#[test]
fn odd_temporary_folders_work_or_name_the_cause() {
    let project = Project::new("folders").test("gpu", SOURCE).on(&Scenario::h100());
    project.binary("gpu");
    let long = project.path(&"long/".repeat(60));
    std::fs::create_dir_all(&long).unwrap();
    let run = |name, value: &std::path::Path| {
        project.output(project.runner(Runner::Nextest).env(name, value))
    };
    run("TMPDIR", &long).exited(0).says("1 passed");
    run("TMPDIR", "/proc".as_ref()).exited(0).says("1 passed");
    run("GPUGATE_RUNTIME_DIR", &long).exited(104).says("GPUGATE_RUNTIME_DIR moves its socket");

    let private = project.runtime().read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(private.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    std::fs::set_permissions(&private, PermissionsExt::from_mode(0o777)).unwrap();
    project.run(Runner::Nextest, &[]).exited(104).says("this user alone");
}

#[test]
fn the_keepers_log_reaches_the_user() {
    let project = Project::new("keeper_log").test("gpu", SOURCE).on(&Scenario::h100());
    let ran = project.env("GPUGATE_LOG", "debug").run(Runner::Nextest, &[]);
    ran.exited(0).says("a worker started");
}

#[test]
fn a_run_goes_on_when_its_runtime_folder_is_wiped() {
    let source = r#"gpugate::main!();
        #[gpugate::gpu_test] fn a_wipes() {
            let folder = std::env::var("GPUGATE_RUNTIME_DIR").unwrap();
            for entry in std::fs::read_dir(folder).unwrap() {
                while std::fs::remove_dir_all(entry.as_ref().unwrap().path()).is_err() {}
            }
        }
        #[gpugate::gpu_test(isolated, serial = "name")] fn b_follows() {}
        #[gpugate::gpu_test(exclusive)] fn c_follows() {}"#;
    let project = Project::new("wiped").test("gpu", source).on(&Scenario::h100());
    project.run(Runner::CargoTest, &["--test-threads=1"]).exited(0).says("3 passed");
}
