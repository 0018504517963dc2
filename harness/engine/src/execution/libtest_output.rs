//! Reads from a libtest binary's output what came of its tests. An exit code alone would pass a
//! test that was not found, or whose body called `exit(0)`.

use std::collections::HashSet;

const SUMMARY: &str = "test result: ";

/// The counts in the line that libtest and its imitators end with.
#[derive(Debug, Clone, Copy)]
pub(super) struct Summary {
    pub passed: usize,
    pub failed: usize,
    pub ignored: usize,
}

impl Summary {
    pub fn of(stdout: &str) -> Option<Self> {
        let line = stdout.rsplit_once(SUMMARY)?.1.lines().next()?;
        let count = |word| line.split_once(word)?.0.rsplit(' ').next()?.parse::<usize>().ok();
        Some(Self {
            passed: count(" passed")? + count(" measured").unwrap_or(0),
            failed: count(" failed")?,
            ignored: count(" ignored").unwrap_or(0),
        })
    }
}

/// The tests that libtest says it ran to their ends.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct LibtestResults<'a> {
    pub passed: HashSet<&'a str>,
    pub failed: HashSet<&'a str>,
}

impl<'a> LibtestResults<'a> {
    /// From the file that `--logfile` names, which no test can redirect, flood or imitate. A line
    /// is `ok NAME` or `failed NAME`; a failure with a message ends with the name on a later line.
    pub fn from_log(names: &[&'a str], log: &str) -> Self {
        let passed =
            HashSet::<&str>::from_iter(log.lines().filter_map(|it| it.strip_prefix("ok ")));
        let last_words =
            HashSet::<&str>::from_iter(log.lines().filter_map(|it| it.rsplit(' ').next()));
        let ended = names.iter().copied().filter(|name| last_words.contains(name));
        let (passed, failed) = ended.partition(|name| passed.contains(name));
        Self { passed, failed }
    }

    /// From the summary and the list of failures that end libtest's standard output.
    pub fn from_stdout(names: &[&'a str], stdout: &str) -> Self {
        let read = || {
            let Summary { passed: passes, failed: failures, .. } = Summary::of(stdout)?;
            let (before, _) = stdout.rsplit_once(SUMMARY)?;
            let list = before.rsplit_once("\nfailures:\n").filter(|_| failures > 0);
            let listed =
                HashSet::<&str>::from_iter(list.iter().flat_map(|it| it.1.lines().map(str::trim)));
            let (failed, passed): (HashSet<_>, HashSet<_>) =
                names.iter().partition(|name| listed.contains(**name));
            ((passed.len(), failed.len()) == (passes, failures)).then_some(Self { passed, failed })
        };
        read().unwrap_or_default()
    }
}

/// What libtest captured of a failed test and noted of the failure, or libtest-mimic's message.
pub(super) fn captured<'a>(stdout: &'a str, test: &str) -> &'a str {
    // libtest-mimic leaves a test's `[kind] ` out here.
    let bare = test.strip_prefix('[').and_then(|it| it.split_once("] ")).map_or(test, |it| it.1);
    let titles = [format!("---- {test} stdout ----\n"), format!("---- {bare} ----\n")];
    let section = titles.iter().find_map(|title| stdout.split_once(title)).map_or("", |it| it.1);
    let ends = ["\n---- ", "\nfailures:\n"].map(|end| section.find(end).unwrap_or(section.len()));
    &section[..ends[0].min(ends[1])]
}

/// What a test's panics, or the error that it returned, said in this output.
pub(super) fn failure_message(output: &str) -> String {
    let mut message = Vec::new();
    let mut is_inside = false;
    for line in output.lines() {
        let starts = ["Error: ", "note: test did not", "note: panic did not"];
        let start = starts.iter().find_map(|start| line.find(start));
        if line.contains("thread '") && line.contains(" panicked at ") {
            is_inside = true;
        } else if let Some(at) = start.filter(|_| !is_inside) {
            is_inside = true;
            message.push(&line[at..]);
        } else if ["stack backtrace:", "note: run with `RUST_BACKTRACE"]
            .iter()
            .any(|it| line.starts_with(it))
        {
            is_inside = false;
        } else if is_inside && !line.is_empty() {
            message.push(line);
        }
    }
    if message.is_empty() { output.trim().to_owned() } else { message.join("\n") }
}

/// The last error that `Termination::report` printed.
pub(super) fn printed_error(output: &str) -> Option<&str> {
    let at = output.rfind("\nError: ").or_else(|| output.find("Error: "))?;
    // In a process that tests share, another's panic may follow.
    output[at..].split("\nthread '").next().map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::{LibtestResults, captured, failure_message};

    const NAMES: [&str; 3] = ["good", "bad", "m::calm"];
    const STDOUT: &str = "\nrunning 3 tests\ntest bad ... FAILED\n\nfailures:\n\n\
        ---- bad stdout ----\nhi\n\nthread 'bad' (7) panicked at a.rs:2:33:\nx\n\
        note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace\n\n\
        ---- m::calm stdout ----\nnote: test did not panic as expected\n\n\
        failures:\n    bad\n    m::calm\n\n\
        test result: FAILED. 1 passed; 2 failed; 0 ignored; 0 measured; 0 filtered out\n";

    #[test]
    fn the_log_and_the_summary_say_the_same() {
        let log = "failed bad\nok good\nfailed: panic did not\n  contain \"a\" m::calm\n";
        let expected =
            LibtestResults { passed: ["good"].into(), failed: ["bad", "m::calm"].into() };
        assert_eq!(LibtestResults::from_log(&NAMES, log), expected);
        assert_eq!(LibtestResults::from_stdout(&NAMES, STDOUT), expected);
    }

    #[test]
    fn a_test_that_is_not_accounted_for_has_no_result() {
        assert_eq!(LibtestResults::from_log(&NAMES, "ok other\n"), LibtestResults::default());
        assert_eq!(
            LibtestResults::from_stdout(&["good", "bad", "m::calm", "more"], STDOUT),
            LibtestResults::default()
        );
        assert_eq!(
            LibtestResults::from_stdout(&NAMES, "running 3 tests\n"),
            LibtestResults::default()
        );
    }

    #[test]
    fn each_failure_has_its_own_message() {
        let message = |test| failure_message(captured(STDOUT, test));
        assert_eq!(
            [message("bad"), message("m::calm")],
            ["x", "note: test did not panic as expected"]
        );
    }
}
