//! Lists and runs tests through `cargo test`, where nextest is missing.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, bail};
use gpugate_engine::untagged;
use gpugate_engine::variable;

use super::stage::{Selection, Stage};
use crate::arguments::{Arguments, OptionRole};
use crate::inventory::{Flavour, cargo};
use crate::project::Project;

/// nextest's arguments, in the words of cargo and libtest.
pub struct CargoTest {
    libtest: Vec<OsString>,
    is_filtered: bool,
    fails_fast: bool,
}

impl CargoTest {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let mut libtest = Vec::new();
        for option in &arguments.options {
            let value = option.value.as_ref().and_then(|value| value.to_str());
            match (option.name.as_str(), option.role) {
                (
                    _,
                    OptionRole::Package
                    | OptionRole::Target
                    | OptionRole::Build
                    | OptionRole::Everywhere,
                ) => {}
                ("fail-fast" | "ff" | "no-fail-fast" | "nff", _) | (_, OptionRole::Place) => {}
                ("test-threads" | "jobs", _) => libtest.push(option.spelt("test-threads")),
                ("no-capture" | "nocapture", _) => libtest.push(option.spelt("nocapture")),
                ("run-ignored", _) if value == Some("all") => {
                    libtest.push("--include-ignored".into());
                }
                ("run-ignored", _) if value == Some("only") => libtest.push("--ignored".into()),
                ("", _) => libtest.push(option.spelt("")),
                (name, _) => bail!(
                    "--{name} needs nextest, and cargo-nextest is not on the PATH: install it \
                     with `cargo install cargo-nextest --locked`"
                ),
            }
        }
        libtest.extend(arguments.libtest.iter().cloned());
        let fails_fast = arguments.is_given("fail-fast") || arguments.is_given("ff");
        Ok(Self { libtest, is_filtered: arguments.is_filtered(), fails_fast })
    }

    /// Asks each gated binary which tests the arguments pick, through `gpugate wrap` since a
    /// skiplist can change which of them are ignored.
    pub fn select(&self, stage: &Stage) -> Result<Selection> {
        let listed = stage.build.each(|binary| {
            let id = binary.target.id();
            if !stage.gated.contains(&id) {
                return Ok(None);
            }
            let binary = stage.build.behind_runner(binary);
            let mut command = stage.build.wrapped_command(&binary)?;
            stage.enlist(&mut command).args(&self.libtest).env_remove(variable::RUNNER);
            let names = binary.list(command)?;
            Ok(Some((id, names.iter().map(|name| untagged(name).to_owned()).collect())))
        })?;
        let tests = listed.into_iter().flatten().collect();
        Ok(Selection { tests, is_filtered: self.is_filtered, others_have_some: false })
    }

    /// The commands that run the tests: cargo's, and one for each example and set of doctests.
    pub fn run(&self, project: &Project, stage: &Stage) -> Result<Vec<Command>> {
        let mut cargo = cargo::command(project, "test");
        cargo.args(stage.build.arguments.for_cargo_test()).args(&stage.runner_option);
        cargo.args((!self.fails_fast).then_some("--no-fail-fast"));
        stage.enlist(cargo.arg("--").args(&self.libtest));
        let mut commands = vec![cargo];
        for binary in stage.binaries(Flavour::Description) {
            let mut command = stage.build.wrapped_command(&stage.build.behind_runner(binary))?;
            stage.enlist(&mut command).args(&self.libtest).env_remove(variable::RUNNER);
            commands.push(command);
        }
        Ok(commands)
    }
}
