//! Test binaries that know nothing of gpugate: each test runs in a process of its own, and its
//! outcome is read from what libtest prints.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use gpugate_capabilities::FormatVersion;
use gpugate_rules::{BinaryId, Failure, Harness, Manifest, Outcome, RunPlan, Test};

use super::request::{ExecRequest, Execution, Executor, cannot_lease};
use crate::console::{Console, Tail};
use crate::error::{Context, Error, Result};
use crate::lease::Lease;
use crate::supervisor::{Stop, Supervisor};
use crate::sys::{Outputs, Wiring, describe_exit};
use crate::variable;

/// A libtest binary.
#[derive(Debug, Clone)]
pub struct LibtestBinary {
    /// Its file.
    pub program: PathBuf,
    /// The target runner that the user already had, and its arguments. It may be empty.
    pub runner: Vec<OsString>,
    /// Its id.
    pub binary: BinaryId,
    /// The folder of its package.
    pub package_folder: PathBuf,
}

impl LibtestBinary {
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
        let ignored: HashSet<_> = self.list(only_ignored)?.into_iter().collect();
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
}

/// The executor that starts a libtest binary for each test.
pub(crate) struct Subprocess {
    binary: LibtestBinary,
    outputs: Outputs,
}

impl Subprocess {
    pub fn new(binary: &LibtestBinary, outputs: Outputs) -> Self {
        Self { binary: binary.clone(), outputs }
    }
}

impl Executor for Subprocess {
    fn execute(
        &self,
        request: &ExecRequest<'_>,
        console: &mut dyn Console,
    ) -> Result<Execution, Outcome> {
        if let Some(marker) = beyond_reach(request.plan) {
            let why = format!("`{marker}` needs a `#[gpu_test]`, and this is a plain test");
            return Err(Outcome::NotRun(why));
        }
        let mut lease = request.lease(console)?;
        let placement = lease.as_ref().map_or(0, Lease::choice);
        let mut command = self.binary.command();
        command.args(["--exact", request.name, "--nocapture", "--include-ignored"]);
        command.env(variable::INSIDE_TEST, "1").stdin(Stdio::null());
        request.suite.confine(&mut command, &request.placements[placement].devices);
        let began = Instant::now();
        let mut process =
            Supervisor::spawn(command, Wiring::Plain, self.outputs).map_err(|error| {
                Outcome::NotRun(format!("cannot start the test's process: {error}"))
            })?;
        if let Some(lease) = &mut lease {
            lease.give_to(process.id()).map_err(cannot_lease)?;
        }
        let mut tail = Tail::new(console);
        // libtest's summary is on stdout, and must not be crowded out by stderr.
        let mut stdout = Tail::of_stdout(&mut tail);
        let stop = process.wait(request.plan.timeout, &mut stdout);
        let outcome = outcome(stop, &stdout.text(), &tail);
        Ok(Execution { placement, duration: began.elapsed(), ..outcome.into() })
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
