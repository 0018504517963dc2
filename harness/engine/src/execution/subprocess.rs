//! The executor that starts a libtest binary for each test.

use std::time::SystemTime;

use gpugate_rules::{Failure, Outcome, RunPlan};

use super::libtest_binary::{LibtestBinary, LibtestRun};
use super::libtest_output::{captured, failure_message};
use super::request::{ExecRequest, Execution, Executor};
use crate::console::{Console, Tail};
use crate::lease::Lease;
use crate::sanitizer::Sanitizer;
use crate::supervisor::Stop;

pub(crate) struct Subprocess(pub LibtestBinary);

impl Executor for Subprocess {
    fn execute(
        &self,
        request: &ExecRequest<'_>,
        console: &mut dyn Console,
    ) -> Result<Execution, Outcome> {
        if let Some(marker) = beyond_reach(request.plan) {
            return Err(Outcome::NotRun(format!(
                "`{marker}` needs gpugate's runner, and this test is on libtest's: run \
                 `gpugate init --drop-in`"
            )));
        }
        let mut lease = request.lease(console)?;
        let placement = lease.as_ref().map_or(0, Lease::choice);
        let sanitizer = request.suite.sanitizer.as_ref().map(Sanitizer::prefix);
        let (prefix, log) = sanitizer.transpose()?.unzip();
        let mut binary = self.0.clone();
        binary.runner.extend(prefix.into_iter().flatten());
        let mut command = binary.command();
        command.args(["--exact", request.name, "--nocapture", "--include-ignored"]);
        request.suite.confine(&mut command, &request.placements[placement].devices);
        let (began, mut tail) = (SystemTime::now(), Tail::new(console));
        let run = binary.run(
            command,
            &[request.name],
            lease.as_mut(),
            request.plan.timeout,
            &mut tail,
        )?;
        let finding = log.and_then(|mut log| log.take_finding());
        let memory = lease.as_mut().map(Lease::take_memory_seen).unwrap_or_default();
        Ok(Execution { placement, finding, memory, ..outcome(run, request.name, &tail).into() }
            .since(began))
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

fn outcome(run: LibtestRun<'_>, test: &str, tail: &Tail<'_>) -> Outcome {
    let LibtestRun { stop, results, stdout, stderr } = run;
    let has_passed = results.passed.contains(test);
    match &stop {
        Stop::Ended(status) if status.success() && has_passed => Outcome::Passed,
        Stop::Ended(status) if status.success() && stdout.contains("running 0 tests") => {
            Outcome::NotRun("the test binary did not run this test".to_owned())
        }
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
