//! The usual path of the process that nextest starts for a test: it hands the test to the keeper.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use gpugate_rules::Judgement;

use crate::error::Result;
use crate::files::digest;
use crate::libtest::{LibtestArgs, report};
use crate::planning::{self, PlanStore, PlannedTest};
use crate::project::Settings;
use crate::protocol::BuildStamp;
use crate::run::{RunFolder, RunId};
use crate::{keeper, variable};

/// Where this binary's plans are, once they have been made. They are made once for each run,
/// unless the binary or a setting changes, as a setup script may have them do.
pub(super) fn plan_store(folder: &RunFolder, program: &Path) -> Result<PlanStore> {
    // A library's doctests have the file of its unit tests for their program.
    let id = std::env::var_os("NEXTEST_BINARY_ID");
    let key = (BuildStamp::of(program)?, id, Settings::raw(), planning::visibility());
    Ok(PlanStore { folder: folder.path.join(format!("plan-{:x}", digest(key))) })
}

pub(super) fn is_under_nextest() -> bool {
    ["NEXTEST", "NEXTEST_RUN_ID"].iter().any(|name| std::env::var_os(name).is_some())
}

/// Whether a test runs in the process that nextest has started for it. Under `gpugate run` an
/// unmarked test gets a fresh worker, so that its output and any crash are recorded.
pub(super) fn stays_here(test: &PlannedTest) -> bool {
    test.is_unmarked && std::env::var_os(variable::RUN).is_none()
}

/// Has the keeper run the test that `arguments` ask for, if nextest has started this process for a
/// test that is planned already and belongs in a warm worker's pool. That needs nothing of the test
/// binary itself, so it can be done before the binary's own constructors run.
pub fn run_as_client(arguments: impl IntoIterator<Item = OsString>) -> Option<ExitCode> {
    let args = LibtestArgs::parse(arguments).ok()?;
    let name = args.only_test().filter(|_| !args.mimic.list && is_under_nextest())?;
    let (folder, program) =
        (RunFolder::of(&RunId::current()).ok()??, std::env::current_exe().ok()?);
    let plans = plan_store(&folder, &program).ok()?;
    plans.test(name).ok()?.filter(|test| !stays_here(test))?;
    let judgement = keeper::ask(&folder, &plans, &program, name, args.invocation());
    let judgement = judgement.unwrap_or_else(|error| Judgement::refusal(error.to_string()));
    Some(report::one_test(&args, name, judgement))
}
