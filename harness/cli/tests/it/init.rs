//! `gpugate init`.

use gpugate_testkit::{Project, Runner, Scenario};

use crate::cli::{GPUGATE, command, gpugate};

const PACKAGE: &str = "[package]\nname = \"NAME\" # mine\nedition = \"2024\"\n";

fn bare(name: &str, manifest: &str) -> Project {
    Project::new(name).file("Cargo.toml", &manifest.replace("NAME", name)).file("src/lib.rs", "")
}

#[test]
fn a_new_crate_is_ready_to_run() {
    let project =
        bare("init-new", &format!("{PACKAGE}[workspace]\n[profile.dev]\ndebug = false\n"));
    gpugate(&project, "init").exited(0).says("tests/gpu.rs").says("skiplists/gpu.toml");
    gpugate(&project, "run").exited(0).says("needs a GPU");
    let project = project.on(&Scenario::h100());
    gpugate(&project, "run").exited(0).says("Green: 1 passed");
    project.run(Runner::Nextest, &[]).exited(0).never_says("warning");

    let files = ["Cargo.toml", "tests/gpu.rs", "skiplists/gpu.toml", ".config/nextest.toml"];
    let before = files.map(|file| project.read(file));
    gpugate(&project, "init").exited(0).says("set up already").never_says("Added");
    assert_eq!(files.map(|file| project.read(file)), before);

    let uncommented =
        project.read("skiplists/gpu.toml").split_once("\n\n").unwrap().1.replace("# ", "");
    project.write("skiplists/gpu.toml", &uncommented);
    gpugate(&project, "run").exited(0);
}

#[test]
fn what_is_there_stays_as_it_is() {
    let manifest = format!("\u{feff}test = [{{ name = 'gpu' }}]\n{PACKAGE}\n[workspace] # top\n");
    let settings = "# ours\n[profile.default]\nslow-timeout = '5s' # short\n\n\
        [[profile.default.overrides]]\nfilter = 'all()'\nretries = 1\n\n[profile.ci]\nretries = 2\n";
    let project = bare("init-merge", &manifest.replace('\n', "\r\n"))
        .file("tests/gpu.rs", "#[test] fn mine() {}")
        .file("skiplists/mine.toml", "")
        .file(".config/nextest.toml", settings);
    gpugate(&project, "init").exited(0).says("tests/gpu2.rs").never_says("skiplists");
    let manifest = project.read("Cargo.toml");
    assert!(manifest.starts_with("\u{feff}test = [{ name = 'gpu' }, {"), "{manifest}");
    assert!(manifest.contains("# mine\r\n") && !manifest.replace("\r\n", "").contains('\n'));
    assert_eq!(project.read("tests/gpu.rs"), "#[test] fn mine() {}");
    let added = "\n# gpugate tags the tests that need a GPU to themselves.\n\
        [[profile.default.overrides]]\nfilter = 'test(/^\\[exclusive\\] /)'\n\
        threads-required = \"num-test-threads\"\n";
    assert_eq!(project.read(".config/nextest.toml").replacen(added, "", 1), settings);
    gpugate(&project, "init").says("set up already");
}

#[test]
fn nothing_is_written_unless_all_can_be() {
    let manifest = format!("{PACKAGE}[workspace]\n");
    let project = bare("init-bad", &manifest).file(".config/nextest.toml", "[profile");
    gpugate(&project, "init").exited(2).says("nextest.toml");
    project.write(".config/nextest.toml", "profile = 3");
    gpugate(&project, "init").exited(2).says("`profile` is not a table");
    assert_eq!(project.read("Cargo.toml"), manifest.replace("NAME", "init-bad"));
    assert!(!project.path("tests").exists());
}

#[test]
fn a_workspace_member_is_chosen_by_name_or_folder() {
    let top = "[workspace]\nmembers = ['a', 'b']\n[workspace.dependencies]\ngpugate = '0.1'\n";
    let project = bare("init-members", top);
    for name in ["a", "b"] {
        project.write(&format!("{name}/Cargo.toml"), &PACKAGE.replace("NAME", name));
        project.write(&format!("{name}/src/lib.rs"), "");
    }
    gpugate(&project, "init").exited(2).says("--package: a, b");
    gpugate(&project, "init -p c").exited(2).says("unknown package `c`");
    gpugate(&project, "init -p a").exited(0).says("a/tests/gpu.rs");
    project.output(command(&project, "init").current_dir(project.path("b/src"))).exited(0);
    assert!(project.read("b/Cargo.toml").contains("gpugate = { workspace = true }"));
    assert!(project.path(".config/nextest.toml").exists() && !project.path("b/.config").exists());
}

#[test]
fn the_library_comes_from_where_the_command_did() {
    let project = bare("init-git", &format!("{PACKAGE}[workspace]\n"));
    let id =
        concat!("gpugate-cli ", env!("CARGO_PKG_VERSION"), " (git+file:///a/b?branch=c#0123abc)");
    project.write("root/.crates2.json", &format!("{{\"installs\": {{{id:?}: {{}}}}}}"));
    project.write("root/bin/empty", "");
    std::fs::hard_link(GPUGATE, project.path("root/bin/gpugate")).unwrap();
    project.output(project.command(project.path("root/bin/gpugate")).arg("init")).exited(0);
    assert!(project.read("Cargo.toml").contains(r#"{ git = "file:///a/b", rev = "0123abc" }"#));
}

#[test]
fn the_drop_in_takes_a_crates_tests_as_they_are() {
    let source = "#[test] fn host() {}\n#[test] fn kernel() {}\n";
    let manifest = format!("{PACKAGE}[workspace]\n[profile.dev]\ndebug = false\n");
    let project = bare("init-drop-in", &manifest).file("tests/old.rs", source);
    let ran = gpugate(&project, "init --drop-in");
    ran.exited(0).says("test = { package = \"gpugate-libtest\", path = ").says("is not stable");
    assert!(!project.path("tests/gpu.rs").exists());
    gpugate(&project, "init --drop-in").exited(0).says("set up already").never_says("Added");
    // Plain nextest leaves records only of a binary that is on gpugate's runner.
    assert_eq!(project.run(Runner::Nextest, &[]).exited(0).results().len(), 2);

    let list = project.read("skiplists/gpu.toml");
    let entry = list[list.find("[[require]]").unwrap()..].replace("# ", "");
    project.write("skiplists/gpu.toml", &entry.replace('*', "kernel"));
    gpugate(&project, "run").exited(0).says("needs a GPU").says("1 passed, 1 skipped");
    gpugate(&project, "plan").exited(0).says("SKIP init-drop-in::old kernel").says("1 run");
    gpugate(&project, "plan --machine t4").exited(0).says("t4: 2 run");
    gpugate(&project, "skiplist check").exited(0);
    project.write("skiplists/gpu.toml", &entry.replace('*', "kernle"));
    gpugate(&project, "skiplist check").exited(1).says("did you mean `kernel`");
}

#[test]
fn the_drop_in_comes_from_where_the_library_does() {
    let project = bare("init-sources", "");
    let init = |tables: &str| {
        let manifest = format!("{PACKAGE}[workspace]\n{tables}\n");
        project.write("Cargo.toml", &manifest.replace("NAME", "init-sources"));
        gpugate(&project, "init --drop-in")
    };
    for (library, source) in [
        ("'=0.1.0'", r#"version = "=0.1.0""#),
        ("{ git = 'file:///a', tag = 'v1', features = [] }", r#"git = "file:///a", tag = "v1""#),
    ] {
        init(&format!("[dev-dependencies]\ngpugate = {library}")).exited(0);
        let added = format!("test = {{ package = \"gpugate-libtest\", {source} }}");
        assert!(project.read("Cargo.toml").contains(&added), "{}", project.read("Cargo.toml"));
    }
    init("dependencies.test = { package = 'gpugate-libtest', version = '0.1' }")
        .exited(0)
        .says("test = { workspace = true }");
    init("[dependencies]\ntest = '1'").exited(2).says("`test` is another package");
    init("[lib]\nname = 'test'").exited(2).says("the library is named `test`");
}
