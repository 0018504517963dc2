//! Lists and runs tests through libtest-mimic, which schedules them and prints as libtest does.

use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use gpugate_engine::sys::Stream;
use gpugate_rules::{Judgement, Plan, Verdict};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use super::args::Args;
use crate::conduct::Ignored;
use crate::console::print;
use crate::suite::{EXCLUSIVE, Listed, Row};

/// libtest-mimic counts only the tests that it filters out itself, so it is given a stand-in by
/// this name for each that was filtered out here.
const FILTERED: &str = "\0";

pub(super) fn list(args: &Args, mut listing: Vec<Listed>) -> ExitCode {
    listing.retain(|(name, _, is_ignored)| args.selects(name, *is_ignored));
    let trial = |(name, is_tagged, _): Listed| {
        let trial = Trial::test(name, || Err("a listing runs no test".into()));
        if is_tagged { trial.with_kind(EXCLUSIVE) } else { trial }
    };
    libtest_mimic::run(&args.mimic, listing.into_iter().map(trial).collect()).exit_code()
}

/// Reports a test that has already run, as the only one.
pub(super) fn tell_one(args: &Args, name: &str, judgement: Judgement) -> ExitCode {
    // libtest-mimic takes seven writes to say this, and each one wakes nextest.
    if judgement == Judgement::PLAIN_PASS && args.has_usual_output() {
        let counts = "1 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s";
        let text = format!("\nrunning 1 test\ntest {name} ... ok\n\ntest result: ok. {counts}\n\n");
        print(Stream::Out, text.as_bytes());
        return ExitCode::SUCCESS;
    }
    if let Some(remark) = remark(name, &judgement) {
        print(Stream::Err, remark.as_bytes());
    }
    let trial = Trial::ignorable_test(name, move || completion(&judgement, ""));
    let arguments = Arguments { test_threads: Some(1), bench: false, ..args.mimic.clone() };
    libtest_mimic::run(&arguments, vec![trial]).exit_code()
}

/// Runs the selected tests through `conduct`, which gives a judgement and any captured output.
pub(super) fn run(
    args: &Args,
    rows: Vec<Row>,
    conduct: impl Fn(&Row) -> (Judgement, Vec<u8>) + Send + Sync + 'static,
) -> ExitCode {
    let (conduct, remarks) = (Arc::new(conduct), Arc::new(Mutex::new(Vec::new())));
    let (ignored, show_output) = (args.ignored, args.mimic.show_output);
    let trial = |row: Row| {
        if !args.selects(&row.name, row.is_listed_as_ignored()) {
            return filtered_out();
        }
        let (conduct, remarks) = (conduct.clone(), remarks.clone());
        Trial::ignorable_test(row.name.clone(), move || {
            match (&row.ignored, &row.plan, ignored) {
                (Some(reason), _, Ignored::Left) if reason.is_empty() => {
                    return Ok(Completion::ignored());
                }
                (Some(reason), _, Ignored::Left) => return Ok(Completion::ignored_with(reason)),
                (_, Plan::Skip(reason), Ignored::Left | Ignored::Included) => {
                    return Ok(Completion::ignored_with(reason));
                }
                _ => {}
            }
            let (judgement, output) = conduct(&row);
            let output = String::from_utf8_lossy(&output);
            let shown = (show_output && !output.is_empty() && !judgement.verdict.is_red())
                .then(|| (Stream::Out, format!("---- {} stdout ----\n{output}\n", row.name)));
            let remark =
                remark(&row.name, &judgement).filter(|_| judgement.verdict != Verdict::Skip);
            let said = shown.into_iter().chain(remark.map(|remark| (Stream::Err, remark)));
            remarks.lock().expect("no holder panics").extend(said);
            completion(&judgement, &output)
        })
    };
    let code = run_trials(args, rows.into_iter().map(trial).collect());
    let remarks = remarks.lock().expect("no holder panics");
    remarks.iter().for_each(|(stream, text)| print(*stream, text.as_bytes()));
    code
}

/// Reports that all of so many tests were filtered out.
pub(super) fn run_none(args: &Args, count: usize) -> ExitCode {
    run_trials(args, std::iter::repeat_with(filtered_out).take(count).collect())
}

fn filtered_out() -> Trial {
    Trial::test(FILTERED, || Err("this test was filtered out".into()))
}

fn run_trials(args: &Args, trials: Vec<Trial>) -> ExitCode {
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
