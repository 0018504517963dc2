//! The executor that starts a process for each test of a binary that knows nothing of gpugate.

use std::collections::HashSet;
use std::time::SystemTime;

use gpugate_rules::{Failure, Outcome, RunPlan};

use super::doctests::Compiled;
use super::foreign_binary::{ForeignBinary, ForeignKind, ForeignRun};
use super::libtest_output::{Summary, captured, failure_message};
use super::request::{ExecRequest, Execution, Executor};
use crate::console::{Console, Tail};
use crate::lease::Lease;
use crate::planning::PlannedTest;
use crate::sanitizer::Sanitizer;
use crate::supervisor::Stop;
use crate::sys::describe_exit;

pub(crate) struct Subprocess {
    pub binary: ForeignBinary,
    /// The tests that a custom harness runs only if it is given `--ignored`.
    ignored: HashSet<String>,
}

/// Reads the outcome of the test of this name from its process.
type ReadOutcome = fn(ForeignRun<'_>, &str, &Tail<'_>) -> Outcome;

impl Subprocess {
    /// The executor for these `tests` of `binary`.
    pub fn new(binary: &ForeignBinary, tests: &[PlannedTest]) -> Self {
        let ignored = tests.iter().filter(|test| test.has_ignore_attribute);
        Self { binary: binary.clone(), ignored: ignored.map(|test| test.name.clone()).collect() }
    }
}

impl Executor for Subprocess {
    fn execute(
        &self,
        request: &ExecRequest<'_>,
        console: &mut dyn Console,
    ) -> Result<Execution, Outcome> {
        let (binary, name) = (&self.binary, request.name);
        if let Some(marker) = beyond_reach(request.plan) {
            let fix = match binary.kind {
                ForeignKind::Libtest => "this test is on libtest's: run `gpugate init --drop-in`",
                _ => "this kind of test cannot be put on it: take the marker off its entry",
            };
            return Err(Outcome::NotRun(format!("`{marker}` needs gpugate's runner, and {fix}")));
        }
        match &binary.kind {
            ForeignKind::Libtest => {
                let arguments = ["--exact", name, "--nocapture", "--include-ignored"];
                run(binary, &arguments, libtest_outcome, request, console)
            }
            ForeignKind::CustomHarness => {
                let mut arguments = vec!["--exact", name, "--nocapture"];
                arguments.extend(self.ignored.contains(name).then_some("--ignored"));
                run(binary, &arguments, custom_outcome, request, console)
            }
            ForeignKind::Program => run(binary, &[], program_outcome, request, console),
            ForeignKind::Doctests(doctests) => match doctests.compile(name, console)? {
                Compiled::Settled(outcome) => Ok(Execution::from(outcome).since(SystemTime::now())),
                Compiled::Program(compiled) => {
                    let binary = ForeignBinary { program: compiled.file.clone(), ..binary.clone() };
                    let read = if compiled.should_panic { panic_outcome } else { program_outcome };
                    run(&binary, &[], read, request, console)
                }
            },
        }
    }
}

/// Runs `binary` under the test's lease, with the `arguments` that pick the request's test.
fn run(
    binary: &ForeignBinary,
    arguments: &[&str],
    read_outcome: ReadOutcome,
    request: &ExecRequest<'_>,
    console: &mut dyn Console,
) -> Result<Execution, Outcome> {
    let mut lease = request.lease(console)?;
    let placement = lease.as_ref().map_or(0, Lease::choice);
    let sanitizer = request.suite.sanitizer.as_ref().map(Sanitizer::prefix);
    let (prefix, log) = sanitizer.transpose()?.unzip();
    let mut command = binary.command_behind(&prefix.unwrap_or_default());
    request.suite.confine(command.args(arguments), &request.placements[placement].devices);
    let (began, mut tail) = (SystemTime::now(), Tail::new(console));
    let limit = request.plan.timeout;
    let run = binary.run(command, &[request.name], lease.as_mut(), limit, &mut tail)?;
    let finding = log.and_then(|mut log| log.take_finding());
    let memory = lease.as_mut().map(Lease::take_memory_seen).unwrap_or_default();
    let outcome = read_outcome(run, request.name, &tail);
    Ok(Execution { placement, finding, memory, ..outcome.into() }.since(began))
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

fn libtest_outcome(run: ForeignRun<'_>, test: &str, tail: &Tail<'_>) -> Outcome {
    let ForeignRun { stop, results, stdout, stderr } = run;
    let has_passed = results.passed.contains(test);
    match &stop {
        Stop::Ended(status) if status.success() && has_passed => Outcome::Passed,
        Stop::Ended(status) if status.success() && stdout.contains("running 0 tests") => not_run(),
        // Panics are read from stderr alone, where libtest's own lines cannot cut into them.
        Stop::Ended(status) if status.code() == Some(101) && results.failed.contains(test) => {
            let said = [&stderr, captured(&stdout, test)].map(failure_message);
            Outcome::Failed(Failure::Fail, said.join("\n").trim().to_owned())
        }
        _ => {
            stop.outcome(if has_passed { "after its body had ended" } else { "in its body" }, tail)
        }
    }
}

fn not_run() -> Outcome {
    Outcome::NotRun("the test binary did not run this test".to_owned())
}

/// nextest's protocol gives only the exit code. A harness that prints as libtest does is also held
/// to its summary, since it exits with 0 for a test that it does not find, or that calls `exit(0)`.
fn custom_outcome(run: ForeignRun<'_>, test: &str, tail: &Tail<'_>) -> Outcome {
    let is_opening = |line| matches!(line, "running 0 tests" | "running 1 test");
    let (true, Stop::Ended(status)) = (run.stdout.lines().any(is_opening), &run.stop) else {
        return program_outcome(run, test, tail);
    };
    match Summary::of(&run.stdout) {
        None => run.stop.outcome("in its body", tail),
        Some(_) if status.code().is_none() => run.stop.outcome("after its body had ended", tail),
        Some(Summary { failed: 1.., .. }) => {
            let said = captured(&run.stdout, test).trim();
            let message = match said.strip_prefix("test panicked: ").unwrap_or(said) {
                "" | "test panicked" => failure_message(&run.stderr),
                message => message.to_owned(),
            };
            Outcome::Failed(Failure::Fail, message)
        }
        Some(_) if !status.success() => run.stop.outcome("after its body had ended", tail),
        Some(Summary { passed: 1.., .. }) => Outcome::Passed,
        Some(Summary { ignored: 1.., .. }) => {
            let reason =
                |line: &str| Some(line.split_once("ignored (")?.1.strip_suffix(')')?.into());
            let reason = run.stdout.lines().rev().find_map(reason);
            Outcome::Skipped(reason.unwrap_or("its harness ignored it at run time".to_owned()))
        }
        Some(_) => not_run(),
    }
}

fn program_outcome(run: ForeignRun<'_>, _: &str, tail: &Tail<'_>) -> Outcome {
    match run.stop {
        Stop::Ended(status) if status.success() => Outcome::Passed,
        Stop::Ended(status) if status.code().is_some() => {
            let said = match failure_message(&run.stderr) {
                said if said.is_empty() => {
                    run.stdout.trim().lines().last().unwrap_or("").to_owned()
                }
                said => said,
            };
            let message = format!("{said}\nthe test's process {}", describe_exit(status));
            Outcome::Failed(Failure::Fail, message.trim().to_owned())
        }
        stop => stop.outcome("in its body", tail),
    }
}

/// The outcome of a doctest that is marked `should_panic`.
fn panic_outcome(run: ForeignRun<'_>, test: &str, tail: &Tail<'_>) -> Outcome {
    match program_outcome(run, test, tail) {
        Outcome::Passed => {
            Outcome::Failed(Failure::Fail, "the doctest did not panic as expected".to_owned())
        }
        Outcome::Failed(Failure::Fail, _) => Outcome::Passed,
        other => other,
    }
}
