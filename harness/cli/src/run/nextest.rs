//! Lists and runs tests through nextest.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Context, Result};
use gpugate_engine::untagged;
use gpugate_rules::BinaryId;
use nextest_metadata::{FilterMatch, MismatchReason, RustTestSuiteStatusSummary, TestListSummary};

use super::stage::{Selection, Stage};
use crate::arguments::{Arguments, OptionRole};
use crate::inventory::nextest::{self, ReuseArguments};
use crate::parallel;
use crate::process::capture;

/// Settings that the project's own outrank. Going on after a failure gives every test a result,
/// which the skiplist commands need. An older nextest does not name the run while it lists.
const DEFAULTS: &str = "nextest-version = \"0.9.138\"\n[profile.default]\nfail-fast = false\n";

pub struct Nextest<'a> {
    stage: &'a Stage,
    arguments: &'a Arguments,
    reuse: ReuseArguments,
}

impl<'a> Nextest<'a> {
    pub fn new(
        stage: &'a Stage,
        arguments: &'a Arguments,
        mut reuse: ReuseArguments,
    ) -> Result<Self> {
        let file = stage.build.scratch.path().join("nextest.toml");
        std::fs::write(&file, format!("{DEFAULTS}{}", crate::init::EXCLUSIVE_OVERRIDE))?;
        let mut setting = OsString::from("--tool-config-file=gpugate:");
        setting.push(std::path::absolute(file)?);
        reuse.push(setting);
        Ok(Self { stage, arguments, reuse })
    }

    fn command(&self, subcommand: &str, roles: &[OptionRole], extra: &[&str]) -> Command {
        let mut command = nextest::command(subcommand);
        let roles = [
            roles,
            &[OptionRole::Everywhere, OptionRole::Settings, OptionRole::List, OptionRole::Filter],
        ]
        .concat();
        // Of two runners nextest takes the first, and cargo the last. Ours is both.
        let runner = &self.stage.runner_option;
        command.args(runner).args(self.arguments.words(&roles)).args(runner);
        command.args(&self.reuse).args(extra);
        self.stage.enlist(command.arg("--").args(&self.arguments.libtest));
        command
    }

    /// A test that is skipped is listed as ignored, which hides whether the filters pick it. So
    /// if anything is left out, the ignored tests are listed again by themselves.
    pub fn select(&self) -> Result<Selection> {
        let is_filtered = self.arguments.is_filtered();
        let mut selection = Selection { is_filtered, ..Selection::default() };
        let ignored = self.list(&[], &mut selection)?;
        if self.arguments.runs_ignored() || ignored.is_empty() {
            return Ok(selection);
        }
        if selection.is_filtered || self.arguments.is_given("partition") {
            self.list(&["--run-ignored=only"], &mut selection)?;
        } else {
            for (binary, name) in ignored {
                selection.tests.entry(binary).or_default().insert(name);
            }
        }
        Ok(selection)
    }

    /// Adds the tests that match to `selection`, and gives those that being ignored held back.
    fn list(&self, extra: &[&str], selection: &mut Selection) -> Result<Vec<(BinaryId, String)>> {
        let extra = [extra, &["--message-format=json"]].concat();
        let list = || capture(self.command("list", &[], &extra));
        let json = parallel::one("Probing and listing", list).context("cannot list the tests")?;
        let summary: TestListSummary = serde_json::from_slice(&json)?;
        let mut ignored = Vec::new();
        for (id, suite) in summary.rust_suites {
            selection.is_filtered |= suite.status != RustTestSuiteStatusSummary::LISTED;
            let binary = BinaryId::from(id.as_str());
            for (name, case) in suite.test_cases {
                let name = untagged(name.as_str()).to_owned();
                match case.filter_match {
                    FilterMatch::Matches => {
                        selection.tests.entry(binary.clone()).or_default().insert(name);
                    }
                    FilterMatch::Mismatch { reason } => match reason {
                        MismatchReason::Ignored => ignored.push((binary.clone(), name)),
                        MismatchReason::Partition => selection.others_have_some = true,
                        _ => selection.is_filtered = true,
                    },
                }
            }
        }
        Ok(ignored)
    }

    /// The command that runs the tests. If running none `is_fine`, nextest is told so.
    pub fn run(&self, is_fine: bool) -> Command {
        let is_settled =
            self.arguments.is_given("no-tests") || std::env::var_os("NEXTEST_NO_TESTS").is_some();
        let extra: &[&str] = if is_fine && !is_settled { &["--no-tests=pass"] } else { &[] };
        self.command("run", &[OptionRole::Run], extra)
    }
}
