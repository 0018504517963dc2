//! Runs a libtest binary's unmarked tests together in one process, as `cargo test` would have.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::time::SystemTime;

use gpugate_rules::{Failure, Outcome, ProblemRecord};

use super::libtest_output::{captured, failure_message};
use super::request::{ExecRequest, Execution, Executor, Problems};
use super::subprocess::Subprocess;
use crate::console::{Console, Tail};
use crate::planning::Suite;
use crate::supervisor::Stop;
use crate::sys::Stream;

/// The executor for those tests. The first request runs them all.
pub(crate) struct LibtestBatch {
    /// For a test that the batch did not get to the end of.
    alone: Subprocess,
    names: Vec<String>,
    arguments: Vec<String>,
    captures: bool,
    ended: OnceLock<HashMap<String, BatchResult>>,
    problems: Problems,
}

struct BatchResult {
    outcome: Outcome,
    output: String,
}

impl LibtestBatch {
    /// A batch of the tests of these `names`, in a binary that also has the `others`.
    pub fn new(
        alone: Subprocess,
        names: Vec<String>,
        others: Vec<String>,
        options: &libtest_mimic::Arguments,
    ) -> Self {
        let mut arguments = vec!["--exact".to_owned(), "--include-ignored".to_owned()];
        arguments.extend(options.test_threads.map(|count| format!("--test-threads={count}")));
        arguments.extend(options.nocapture.then(|| "--nocapture".to_owned()));
        // A command line has a limit, so it gets the shorter list.
        match names.len() <= others.len() {
            true => arguments.extend(names.iter().cloned()),
            false => arguments.extend(others.iter().map(|name| format!("--skip={name}"))),
        }
        let (ended, problems) = Default::default();
        Self { alone, names, arguments, captures: !options.nocapture, ended, problems }
    }

    fn run(&self, suite: &Suite, console: &mut dyn Console) -> HashMap<String, BatchResult> {
        let mut command = self.alone.binary.command();
        command.args(&self.arguments);
        let names = Vec::from_iter(self.names.iter().map(String::as_str));
        let mut tail = if self.captures { Tail::muted(console) } else { Tail::new(console) };
        let Ok(run) = self.alone.binary.run(command, &names, None, None, &mut tail) else {
            return HashMap::new();
        };
        let (passed, failed) = (run.results.passed, run.results.failed);
        let expected_code = if failed.is_empty() { 0 } else { 101 };
        let is_whole = passed.len() + failed.len() == names.len();
        if !matches!(&run.stop, Stop::Ended(status) if is_whole && status.code() == Some(expected_code))
        {
            let when =
                if is_whole { "after its tests had ended" } else { "before its tests had ended" };
            self.problems.add(
                suite,
                "the tests that no entry names",
                &run.stop.outcome(when, &tail),
            );
        }
        let pass = |name: &str| {
            (name.to_owned(), BatchResult { outcome: Outcome::Passed, output: String::new() })
        };
        let failure = |name: &str| {
            let output = captured(&run.stdout, name);
            let message = match failure_message(output) {
                message if message.is_empty() => "the test failed".to_owned(),
                message => message,
            };
            (
                name.to_owned(),
                BatchResult {
                    outcome: Outcome::Failed(Failure::Fail, message),
                    output: output.to_owned(),
                },
            )
        };
        passed.into_iter().map(pass).chain(failed.into_iter().map(failure)).collect()
    }
}

impl Executor for LibtestBatch {
    fn execute(
        &self,
        request: &ExecRequest<'_>,
        console: &mut dyn Console,
    ) -> Result<Execution, Outcome> {
        let ended = self.ended.get_or_init(|| self.run(request.suite, console));
        let Some(BatchResult { outcome, output }) = ended.get(request.name) else {
            return self.alone.execute(request, console);
        };
        console.output(Stream::Out, output.as_bytes());
        // libtest does not say how long each test took.
        Ok(Execution::from(outcome.clone()).since(SystemTime::now()))
    }

    fn finish(&self) -> Vec<ProblemRecord> {
        self.problems.take()
    }
}
