//! Test binaries that know nothing of gpugate: each test runs in a process of its own, and its
//! outcome is read from what libtest prints.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use gpugate_capabilities::FormatVersion;
use gpugate_engine::sys::{Child, Kind, describe_exit};
use gpugate_engine::{Context, Error, Ledger, Result, variable};
use gpugate_rules::{Attempt, BinaryId, Failure, Harness, Manifest, Outcome, RunPlan, Test};

use crate::conduct::{Execution, Order};
use crate::console::{Console, Tail};
use crate::pool::{Stop, lease, supervise};
use crate::suite::Source;

/// A libtest binary.
#[derive(Debug, Clone)]
pub struct Foreign {
    /// Its file.
    pub program: PathBuf,
    /// The target runner that the user already had, and its arguments. It may be empty.
    pub runner: Vec<OsString>,
    /// Its id.
    pub binary: BinaryId,
    /// The folder of its package.
    pub package_folder: PathBuf,
}

impl Foreign {
    /// The command that starts it.
    pub fn command(&self) -> Command {
        let mut words =
            self.runner.iter().map(OsString::as_os_str).chain([self.program.as_os_str()]);
        let mut command = Command::new(words.next().expect("the program is among them"));
        command.args(words);
        command
    }

    /// The names of the tests that the arguments of `command` pick.
    pub fn list(&self, mut command: Command) -> Result<Vec<String>> {
        let output = command.args(["--list", "--format", "terse"]).output();
        let output = output.context("list the tests of", &self.program)?;
        if !output.status.success() {
            let (program, stderr) =
                (self.program.display(), String::from_utf8_lossy(&output.stderr));
            let ended = describe_exit(output.status);
            return Err(Error::Input(format!("{program} {ended} when asked to list:\n{stderr}")));
        }
        let name = |line: &str| {
            line.strip_suffix(": test")
                .or_else(|| line.strip_suffix(": benchmark"))
                .map(str::to_owned)
        };
        Ok(String::from_utf8_lossy(&output.stdout).lines().filter_map(name).collect())
    }

    /// Its tests, as it lists them when `command` starts it.
    pub fn read_manifest(&self, command: impl Fn() -> Command) -> Result<Manifest> {
        let mut only_ignored = command();
        only_ignored.arg("--ignored");
        let ignored: std::collections::HashSet<_> = self.list(only_ignored)?.into_iter().collect();
        let test = |name: &String| Test {
            ignored: ignored.contains(name).then(String::new),
            ..Test::named(name)
        };
        Ok(Manifest {
            format: FormatVersion,
            binary: self.binary.clone(),
            harness: Harness::Foreign,
            tests: self.list(command())?.iter().map(test).collect(),
            custom_facts: Vec::new(),
            asked: Vec::new(),
        })
    }

    pub(crate) fn execute(
        &self,
        ledger: &Ledger,
        merge: bool,
        order: &Order<'_>,
        console: &mut dyn Console,
    ) -> Execution {
        if let Some(marker) = beyond_reach(order.run) {
            let why = format!("`{marker}` needs a `#[gpu_test]`, and this is a plain test");
            return Execution::unplaced(Outcome::NotRun(why));
        }
        let lease = match lease(ledger, order, order.name, console) {
            Ok(lease) => lease,
            Err(outcome) => return Execution::unplaced(outcome),
        };
        let placement = lease.as_ref().map_or(0, |lease| lease.choice);
        let mut command = self.command();
        command.args(["--exact", order.name, "--nocapture", "--include-ignored"]);
        order.header.confine(&mut command, &order.placements[placement].devices);
        command.env(variable::INSIDE_TEST, "1");
        let (began, mut tail) = (Instant::now(), Tail::new(console));
        // libtest's summary is on stdout, and must not be crowded out by stderr.
        let mut stdout = Tail::of_stdout(&mut tail);
        let stop = match Child::spawn(command, Kind::Plain, merge) {
            Ok(mut child) => supervise(&mut child, order.run.timeout, &mut stdout).err(),
            Err(error) => Some(Stop::Lost(error)),
        };
        let outcome = outcome(stop.expect("a plain child sends no message"), &stdout.text(), &tail);
        let attempt = Attempt::from(outcome);
        Execution { attempt, placement: Some(placement), duration: began.elapsed(), after: None }
    }
}

impl Source for Foreign {
    fn program(&self) -> &Path {
        &self.program
    }

    fn package_folder(&self) -> PathBuf {
        self.package_folder.clone()
    }

    fn manifest(&self) -> Result<Manifest> {
        self.read_manifest(|| self.command())
    }
}

/// A marker that only code inside the test's process could honour. To pass over it would claim a
/// check that was never made.
fn beyond_reach(run: &RunPlan) -> Option<&'static str> {
    let markers = [
        ("expect_fault", run.expect_fault),
        ("leak_check", run.leak_check),
        ("threads", run.threads.is_some_and(|count| count.get() > 1)),
    ];
    markers.into_iter().find_map(|(name, is_set)| is_set.then_some(name))
}

/// An exit code alone would pass a test that was not found, or whose body called `exit(0)`.
fn outcome(stop: Stop, stdout: &str, tail: &Tail<'_>) -> Outcome {
    let summary = stdout.rsplit_once("test result: ").map(|(_, summary)| summary);
    match (&stop, summary) {
        (Stop::Ended(status), Some(summary)) if status.success() => {
            match summary.contains(". 0 passed") {
                false => Outcome::Passed,
                true => Outcome::NotRun("the test binary did not run this test".to_owned()),
            }
        }
        (Stop::Ended(_), Some(summary)) if summary.starts_with("FAILED") => {
            Outcome::Failed(Failure::Fail, failure_message(&tail.text()))
        }
        _ => stop.outcome("in its body", tail),
    }
}

/// What the test's panics, or the error that it returned, said.
fn failure_message(output: &str) -> String {
    let mut message = Vec::new();
    let mut is_inside = false;
    for line in output.lines() {
        let ends =
            ["stack backtrace:", "note: run with `RUST_BACKTRACE", "failures:", "test ", "FAILED"];
        if line.contains("thread '") && line.contains(" panicked at ") {
            is_inside = true;
        } else if let Some(at) =
            line.find("Error: ").or_else(|| line.find("note: test did not")).filter(|_| !is_inside)
        {
            is_inside = true;
            message.push(&line[at..]);
        } else if ends.iter().any(|end| line.starts_with(end)) {
            is_inside = false;
        } else if is_inside && !line.is_empty() {
            message.push(line);
        }
    }
    if message.is_empty() { output.trim().to_owned() } else { message.join("\n") }
}
