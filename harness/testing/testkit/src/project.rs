//! A scratch crate that depends on gpugate, driven through the real cargo and nextest.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use gpugate_scenario::Scenario;
use tempfile::TempDir;

use crate::{Fake, Ran, repository};

/// The two ways in which users run tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    /// `cargo nextest run`.
    Nextest,
    /// `cargo test`.
    CargoTest,
}

impl Runner {
    /// Both of them.
    pub const BOTH: [Self; 2] = [Self::Nextest, Self::CargoTest];
}

/// A crate and a workspace of its own, on a fake machine that starts with no GPU.
///
/// All projects share one build folder, so each needs a name that no other test uses. Its records
/// go to its own `target/gpugate`.
pub struct Project {
    root: PathBuf,
    manifest: String,
    fake: Fake,
    runtime: TempDir,
    variables: Vec<(String, OsString)>,
}

fn read_fixture(file: &str) -> String {
    let folder = repository().join("harness/testing/fixtures/tests");
    fs::read_to_string(folder.join(file)).expect("a fixture")
}

impl Project {
    /// A package of this name, with no targets yet.
    pub fn new(name: &str) -> Self {
        Self::bare(name).manifest(&format!(
            "gpugate = {{ path = {:?} }}\nlibc = \"0.2\"\nlibloading = \"0.9\"\n\
             rstest = {{ version = \"0.29\", default-features = false }}\n",
            repository().join("harness/runner"),
        ))
    }

    /// Like [`new`](Self::new), with an empty table of dev-dependencies.
    pub fn bare(name: &str) -> Self {
        let projects = repository().join("target/projects");
        let root = projects.join(name);
        // The last run's files are set aside, and moved back if they are unchanged, to spare a build.
        fs::remove_dir_all(root.with_extension("old")).ok();
        fs::rename(&root, root.with_extension("old")).ok();
        let manifest = format!(
            "[workspace]\n\n[package]\nname = {name:?}\nversion = \"0.0.0\"\nedition = \"2024\"\n\n\
             [profile.dev]\ndebug = false\n\n[dev-dependencies]\n"
        );
        let runtime = TempDir::with_prefix("gg-").expect("a temporary folder");
        let fake = Fake::new(&Scenario::no_gpu());
        let project = Self { root, manifest, fake, runtime, variables: Vec::new() };
        let lock = fs::read_to_string(repository().join("Cargo.lock")).expect("a lock file");
        project.write("Cargo.lock", &lock);
        let config = format!("[build]\ntarget-dir = {:?}\n", projects.join(".build"));
        project.write(".cargo/config.toml", &config);
        project.manifest("")
    }

    /// Adds `text` to the end of `Cargo.toml`.
    pub fn manifest(mut self, text: &str) -> Self {
        self.manifest += text;
        self.write("Cargo.toml", &self.manifest);
        self
    }

    /// Adds the test target `name`, with `harness = false`.
    pub fn test(self, name: &str, source: &str) -> Self {
        self.file(&format!("tests/{name}.rs"), source)
            .manifest(&format!("\n[[test]]\nname = {name:?}\nharness = false\n"))
    }

    /// Adds the test target of this name from `harness/testing/fixtures`.
    pub fn fixture(self, name: &str) -> Self {
        self.support().test(name, &read_fixture(&format!("{name}.rs")))
    }

    /// Adds the fixture of this name as an ordinary test target.
    pub fn plain_fixture(self, name: &str) -> Self {
        self.support().file(&format!("tests/{name}.rs"), &read_fixture(&format!("{name}.rs")))
    }

    /// Adds the fixtures' `support` module to `tests/`.
    pub fn support(self) -> Self {
        self.file("tests/support/mod.rs", &read_fixture("support/mod.rs"))
    }

    /// Puts its plain tests on gpugate's runner. Call it before adding a table to the manifest.
    pub fn drop_in(self) -> Self {
        let path = repository().join("harness/libtest");
        self.manifest(&format!("test = {{ package = \"gpugate-libtest\", path = {path:?} }}\n"))
    }

    /// Adds a file.
    pub fn file(self, path: &str, text: &str) -> Self {
        self.write(path, text);
        self
    }

    /// Sets cargo's target runner, in place of any earlier one.
    pub fn set_runner(&self, words: &[&str]) {
        let config = self.read(".cargo/config.toml");
        let build = config.split("[target.").next().unwrap_or_default();
        let runner = format!("{build}[target.'cfg(all())']\nrunner = {words:?}\n");
        self.write(".cargo/config.toml", &runner);
    }

    /// Moves the project to a fresh machine.
    pub fn on(self, scenario: &Scenario) -> Self {
        Self { fake: Fake::new(scenario), ..self }
    }

    /// Sets a variable for every later command.
    pub fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.push((name.to_owned(), value.into()));
        self
    }

    /// Writes a file.
    pub fn write(&self, path: &str, text: &str) {
        let (old, new) = (self.root.with_extension("old").join(path), self.path(path));
        fs::create_dir_all(new.parent().expect("it is below the root")).expect("a folder");
        // In place of a newer file, the old one would look to cargo as if it were built.
        if !new.exists() && fs::read(&old).is_ok_and(|kept| kept == text.as_bytes()) {
            fs::rename(old, new).expect("the file moves back");
        } else {
            fs::remove_file(old).ok();
            fs::write(new, text).expect("the file is written");
        }
    }

    /// Reads a file.
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// A path in the project.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    /// Its machine.
    pub fn fake(&self) -> &Fake {
        &self.fake
    }

    /// Its `GPUGATE_RUNTIME_DIR`.
    pub fn runtime(&self) -> &Path {
        self.runtime.path()
    }

    /// A command in the project, on its machine, which knows nothing of the run that this test is in.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            let ours = ["NEXTEST", "__NEXTEST", "GPUGATE_", "CARGO_", "RUST_TEST_", "GITHUB_"];
            let is_setting = ["CARGO_HOME", "CARGO_HTTP", "CARGO_NET", "CARGO_REG"];
            if ours.iter().any(|p| text.starts_with(p))
                && !is_setting.iter().any(|p| text.starts_with(p))
            {
                command.env_remove(name);
            }
        }
        command.current_dir(&self.root).stdin(Stdio::null());
        command.env("GPUGATE_RUNTIME_DIR", self.runtime()).env("RUST_BACKTRACE", "0");
        command.env("NEXTEST_USER_CONFIG_FILE", "none").env("NO_COLOR", "1");
        command.envs(self.variables.iter().cloned());
        self.fake.apply(&mut command);
        command
    }

    /// The command that runs the tests, to which arguments for the runner can be added.
    pub fn runner(&self, runner: Runner) -> Command {
        let mut command = self.command(env!("CARGO"));
        match runner {
            Runner::Nextest => {
                command.args(["nextest", "run", "--no-fail-fast", "--status-level=all"])
            }
            Runner::CargoTest => command.args(["test", "--no-fail-fast", "--"]),
        };
        command
    }

    /// Runs the tests.
    pub fn run(&self, runner: Runner, arguments: &[&str]) -> Ran {
        self.output(self.runner(runner).args(arguments))
    }

    /// Runs a command to its end, and gathers the records that it wrote.
    pub fn output(&self, command: &mut Command) -> Ran {
        let before = self.record_files();
        let output = command.output().expect("the command starts");
        let mut files = self.record_files();
        files.retain(|file| !before.contains(file));
        Ran::new(&output, files)
    }

    /// Its record files so far.
    pub fn record_files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path("target/gpugate")).into_iter().flatten().flatten();
        entries
            .map(|entry| entry.path())
            .filter(|p| p.extension() == Some("jsonl".as_ref()))
            .collect()
    }

    /// Builds the test target `name`, and gives its binary.
    pub fn binary(&self, name: &str) -> PathBuf {
        let arguments =
            ["test", "--no-run", "--message-format=json-render-diagnostics", "--test", name];
        self.output(self.command(env!("CARGO")).args(arguments)).executable()
    }
}
