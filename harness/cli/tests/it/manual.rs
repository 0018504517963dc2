//! Runs the examples in `docs/adopting.md` and `docs/commands.md`.

use gpugate_testkit::{Page, Project, Runner, Scenario, Status};

use crate::cli::{command, gpugate, path_with_gpugate};

/// The code spans in each row of the page's tables that starts with `start`.
fn rows<'a>(page: &'a Page, start: &'a str) -> impl Iterator<Item = Vec<&'a str>> {
    let rows = page
        .text
        .lines()
        .filter(move |line| line.strip_prefix("| `").is_some_and(|l| l.starts_with(start)));
    rows.map(|row| row.split('`').skip(1).step_by(2).collect())
}

#[test]
fn the_steps_of_adopting_work() {
    let page = Page::read("docs/adopting.md");
    let example = |file| page.examples(file);
    let project = Project::new("manual-adopting")
        .file("src/lib.rs", &example("src/lib.rs")[0])
        .file("skiplists/gpu.toml", &example("skiplists/gpu.toml")[0]);
    gpugate(&project, "run").exited(0).says("Nothing ran: 2 skipped");

    let config = project.read(".cargo/config.toml");
    project.write(".cargo/config.toml", &(config + &example(".cargo/config.toml")[0]));
    // This is how `cargo miri` sets its own runner.
    let mut as_miri = project.command(env!("CARGO"));
    as_miri.args(["test", "--config", "target.'cfg(all())'.runner=['echo', 'in Miri']"]);
    project.output(&mut as_miri).exited(0).says("in Miri");
    let project = project.env("PATH", path_with_gpugate()).on(&Scenario::gpus(2));
    for runner in Runner::BOTH {
        let statuses = project.run(runner, &[]).exited(0).statuses();
        assert_eq!(Vec::from_iter(statuses.into_values()), [Status::Pass; 2]);
    }

    let project = project
        .manifest(&example("Cargo.toml")[0])
        .file("src/lib.rs", &example("src/lib.rs")[1])
        .test("ported", &example("tests/ported.rs")[0]);
    gpugate(&project, "run").exited(0).says("Green: 3 passed, 1 skipped");
}

#[test]
fn the_entries_for_other_kinds_of_test_work() {
    let page = Page::read("docs/adopting.md");
    let doctest = "/// ```\n/// panic!()\n/// ```\npub fn open() {}";
    let mut project = Project::bare("kernels")
        .file("src/lib.rs", &format!("{doctest}\npub mod device;"))
        .file("src/device.rs", doctest)
        .file("examples/copy.rs", "fn main() { panic!() }")
        .test("conformance", "fn main() { panic!() }");
    for name in ["harness", "doctests", "examples"] {
        let file = format!("skiplists/{name}.toml");
        project = project.file(&file, &page.examples(&file)[0]);
    }
    gpugate(&project, "run --doc --examples").exited(0).says("Nothing ran: 4 skipped");
}

/// Stand-ins bear the names of one of each kind of cudarc's tests.
#[test]
fn the_cudarc_list_gates_each_kind_of_test() {
    let list = include_str!("../../../../docs/cudarc.toml");
    let source = "#![cfg(test)] #[path = \"../tests/support/mod.rs\"] mod support; mod driver { mod safe {
            mod core { #[test] fn test_threading() {} #[test] #[ignore] fn test_post_alloc_memory() {} }
            mod launch { #[test] #[ignore] fn test_device_side_assert() {
                             crate::support::open_device(); crate::support::launch_fault(710) }
                         #[test] #[ignore] fn test_peer_memcpy_waits_for_src_stream() {} } } }
        mod nvrtc { mod result { #[test] fn test_get_ptx() {} }
                    mod safe { #[test] fn test_compile_options_build_ftz() {} } }";
    let project = Project::new("manual-cudarc").drop_in().support().file("src/lib.rs", source);
    let project = project.file("skiplists/cudarc.toml", list);
    let project = project.on(&Scenario::h100().software("libnvrtc.so", [13, 0, 0]));
    let ran = gpugate(&project, "run");
    ran.exited(0).says("needs 2 GPUs").says("Green: 5 passed, 1 skipped");
    ran.says("[exclusive] driver::safe::launch::test_device_side_assert");
}

#[test]
fn the_reference_is_true() {
    let page = Page::read("docs/commands.md");
    let config = ".config/gpugate.toml";
    let project = Project::new("manual-commands")
        .file(config, &page.examples(config)[0])
        .file("skiplists/empty.toml", "")
        .test(
            "gpu",
            "gpugate::main!(); #[gpugate::gpu_test(requires = \"custom.big\")] fn big() {}",
        )
        .on(&Scenario::h100());
    gpugate(&project, "run --save-lane h100").exited(0).says("1 passed");
    gpugate(&project, "report").exited(0);
    let variables = rows(&page, "GPUGATE_").map(|row| (row[0], row[1]));
    // The sanitizer needs a program that this machine may lack.
    let variables = variables.filter(|(name, _)| *name != "GPUGATE_SANITIZER");
    let mut run = command(&project, "run");
    let runtime = "GPUGATE_RUNTIME_DIR";
    project.output(run.envs(variables).env(runtime, project.runtime())).exited(0).says("1 passed");
    assert!(project.path("records").is_dir());
    for row in rows(&page, "GPUGATE_") {
        project.output(command(&project, "run").env(row[0], "")).exited(2).says(row[0]);
    }

    let is_documented = |name: &str, spans: &[&str]| {
        let help = gpugate(&project, &format!("{name} --help"));
        let words = spans.iter().flat_map(|span| span.split([' ', '[', ']']));
        for option in words.filter(|word| word.starts_with("--")) {
            help.exited(0).says(option);
        }
    };
    let mut commands = Vec::new();
    for row in rows(&page, "gpugate ") {
        commands.extend(row[0].split(' ').nth(1));
        is_documented(commands.last().unwrap(), &row);
    }
    rows(&page, "--").for_each(|row| is_documented("run", &row));
    let help = gpugate(&project, "--help").stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    for name in listed.map_while(|line| line.split_whitespace().next()) {
        assert!(name == "help" || commands.contains(&name), "{name} is not in the reference");
    }
}
