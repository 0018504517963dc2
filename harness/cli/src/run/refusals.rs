//! Keeps nextest from printing one refusal for each of many tests.

use std::process::Command;

use gpugate_rules::Planned;

use super::stage::Selection;
use crate::output;
use crate::records::RunRecords;

/// nextest prints about 20 lines for each failure, so more than this would not fit on a screen.
const MOST_SHOWN: usize = 5;
/// The user's own variables and options outrank these.
const QUIET: [(&str, &str); 3] = [
    ("NEXTEST_FAILURE_OUTPUT", "never"),
    ("NEXTEST_STATUS_LEVEL", "none"),
    ("NEXTEST_FINAL_STATUS_LEVEL", "none"),
];

/// If the plans of the `run` say that many selected tests will fail without running, as under a
/// broken driver or a guard, leaves it to the summary to tell of failures.
pub fn quieten(nextest: &mut Command, selection: &Selection, run: &RunRecords) {
    let refused = run.tests().filter(|(binary, name, test)| {
        matches!(test.plan, Some(Planned::Refuse(_) | Planned::Undecided(_)))
            && selection.tests.get(*binary).is_some_and(|names| names.contains(*name))
    });
    let refused = refused.count();
    if refused > MOST_SHOWN {
        output::note(&format!(
            "{refused} tests will fail without running, so only the summary tells of failures. \
             For each one's output, add `-- --failure-output=immediate`"
        ));
        nextest.envs(QUIET.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
    }
}
