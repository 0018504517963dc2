//! Lists and runs tests through libtest-mimic, which schedules them and prints as libtest does.

use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use gpugate_rules::{Judgement, Outcome, Plan, Verdict};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use super::args::LibtestArgs;
use crate::console::print;
use crate::planning::{EXCLUSIVE_TAG, ListedTest, PlannedTest};
use crate::protocol::IgnoredTests;
use crate::sys::Stream;
use crate::variable;

/// libtest-mimic counts only the tests that it filters out itself, so it is given a stand-in by
/// this name for each that was filtered out here.
const FILTERED: &str = "\0";

pub(crate) fn list(args: &LibtestArgs, mut listing: Vec<ListedTest>) -> ExitCode {
    listing.retain(|test| args.selects(&test.name, test.is_ignored));
    let trial = |ListedTest { name, is_tagged, .. }| {
        let trial = Trial::test(name, || Err("a listing runs no test".into()));
        if is_tagged { trial.with_kind(EXCLUSIVE_TAG) } else { trial }
    };
    libtest_mimic::run(&args.mimic, listing.into_iter().map(trial).collect()).exit_code()
}

/// Reports a test that has already run, as the only one.
pub(crate) fn one_test(args: &LibtestArgs, name: &str, judgement: Judgement) -> ExitCode {
    // nextest would print this for each test, and `gpugate run` says it once, in its summary.
    if matches!(judgement.outcome, Outcome::MachineFailure(_))
        && std::env::var_os(variable::RUN).is_some()
    {
        return ExitCode::from(101);
    }
    if let Some(remark) = remark(name, &judgement) {
        print(Stream::Err, remark.as_bytes());
    }
    let trial = Trial::ignorable_test(name, move || completion(&judgement, ""));
    let arguments = Arguments { test_threads: Some(1), bench: false, ..args.mimic.clone() };
    libtest_mimic::run(&arguments, vec![trial]).exit_code()
}

/// A test that has run.
pub(crate) struct Finished {
    pub judgement: Judgement,
    /// What it printed, if that was captured.
    pub output: Vec<u8>,
}

/// The failures that are not their tests' own, with the tests that each has failed.
#[derive(Default)]
struct RepeatedCauses(Mutex<HashMap<String, Vec<String>>>);

impl RepeatedCauses {
    /// How many tests say one cause in full.
    const SAID: usize = 5;

    /// The first test that had the same failure as this `test`, once that has been said enough.
    fn first_with(&self, judgement: &Judgement, test: &str) -> Option<String> {
        let (Outcome::NotRun(why) | Outcome::MachineFailure(why)) = &judgement.outcome else {
            return None;
        };
        let mut causes = self.0.lock().expect("no holder panics");
        let tests = causes.entry(why.clone()).or_default();
        tests.push(test.to_owned());
        (tests.len() > Self::SAID).then(|| tests[0].clone())
    }
}

/// Has `run_test` run the selected tests, and reports them.
pub(crate) fn all_tests(
    args: &LibtestArgs,
    tests: Vec<PlannedTest>,
    run_test: impl Fn(&PlannedTest) -> Finished + Send + Sync + 'static,
) -> ExitCode {
    let (run_test, remarks) = (Arc::new(run_test), Arc::new(Mutex::new(Vec::new())));
    let repeats = Arc::new(RepeatedCauses::default());
    let (ignored, show_output) = (args.ignored, args.mimic.show_output);
    let trial = |test: PlannedTest| {
        if !args.selects(&test.name, test.is_listed_as_ignored()) {
            return filtered_out();
        }
        let (run_test, remarks, repeats) = (run_test.clone(), remarks.clone(), repeats.clone());
        Trial::ignorable_test(test.name.clone(), move || {
            match (&test.ignored, &test.plan, ignored) {
                (Some(reason), _, IgnoredTests::LeftOut) if reason.is_empty() => {
                    return Ok(Completion::ignored());
                }
                (Some(reason), _, IgnoredTests::LeftOut) => {
                    return Ok(Completion::ignored_with(reason));
                }
                (_, Plan::Skip(reason), IgnoredTests::LeftOut | IgnoredTests::Included) => {
                    return Ok(Completion::ignored_with(reason));
                }
                _ => {}
            }
            let Finished { judgement, output } = run_test(&test);
            let output = String::from_utf8_lossy(&output);
            let shown = (show_output && !output.is_empty() && !judgement.verdict.is_red())
                .then(|| (Stream::Out, format!("---- {} stdout ----\n{output}\n", test.name)));
            let remark =
                remark(&test.name, &judgement).filter(|_| judgement.verdict != Verdict::Skip);
            let said = shown.into_iter().chain(remark.map(|remark| (Stream::Err, remark)));
            remarks.lock().expect("no holder panics").extend(said);
            match repeats.first_with(&judgement, &test.name).filter(|_| output.is_empty()) {
                Some(first) => Err(format!("it failed for the same reason as `{first}`").into()),
                None => completion(&judgement, &output),
            }
        })
    };
    let code = run_trials(args, tests.into_iter().map(trial).collect());
    let remarks = remarks.lock().expect("no holder panics");
    remarks.iter().for_each(|(stream, text)| print(*stream, text.as_bytes()));
    code
}

/// Reports that all of so many tests were filtered out.
pub(crate) fn no_tests(args: &LibtestArgs, count: usize) -> ExitCode {
    run_trials(args, std::iter::repeat_with(filtered_out).take(count).collect())
}

fn filtered_out() -> Trial {
    Trial::test(FILTERED, || Err("this test was filtered out".into()))
}

fn run_trials(args: &LibtestArgs, trials: Vec<Trial>) -> ExitCode {
    let arguments = Arguments { skip: vec![FILTERED.to_owned()], ..args.mimic.clone() };
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// A line for a verdict that libtest has no word for, and would show as a plain pass.
fn remark(name: &str, judgement: &Judgement) -> Option<String> {
    let verdict = judgement.verdict;
    (verdict != Verdict::Pass && !verdict.is_red()).then(|| {
        let why = if judgement.notes.is_empty() {
            judgement.message()
        } else {
            judgement.notes.join("; ")
        };
        format!("{} {name}: {why}\n", verdict.label())
    })
}

fn completion(judgement: &Judgement, output: &str) -> Result<Completion, Failed> {
    match judgement.verdict {
        verdict if verdict.is_red() => Err(format!("{output}{}", judgement.message()).into()),
        Verdict::Skip => Ok(Completion::ignored_with(judgement.message())),
        _ => Ok(Completion::Completed),
    }
}
