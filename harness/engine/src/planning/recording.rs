//! Records a binary's plans, or why it has none.

use std::time::SystemTime;

use gpugate_capabilities::{FormatVersion, Machine, Stack};
use gpugate_rules::{
    BinaryId, PlanRecord, ProblemKind, ProblemRecord, Record, Stress, SuiteRecord,
};

use super::suite::{PlannedSuite, Suite};
use crate::error::{Error, Result};
use crate::project::{RecordFile, Workspace};
use crate::run::RunId;
use crate::variable;

/// nextest starts no process for a skipped test, so skips are recorded here or nowhere.
pub(super) fn plans(
    planned: &PlannedSuite,
    run: &RunId,
    lane: Option<String>,
    machine: Machine,
) -> Result<()> {
    let Suite { binary, records: Some(path), threads_per_test, iterations, .. } = &planned.suite
    else {
        return Ok(());
    };
    let plans = planned.tests.iter().map(|test| {
        Record::Plan(PlanRecord::of(binary, &test.name, &test.plan, test.ignored.as_deref()))
    });
    let (copies, iterations) = (threads_per_test.get(), iterations.get());
    let stress = (copies > 1 || iterations > 1).then_some(Stress { copies, iterations });
    let first = Record::Suite(SuiteRecord { stress, ..suite(run, binary, lane, machine) });
    RecordFile::open(path)?.append([first].into_iter().chain(plans))
}

/// Leaves a red record, so that a report does not take the run before this one for the last.
pub(super) fn failure(workspace: &Workspace, run: &RunId, binary: &BinaryId, error: &Error) {
    let lane = std::env::var(variable::LANE).ok().filter(|name| !name.is_empty());
    let problem = Record::Problem(ProblemRecord {
        kind: ProblemKind::NotPlanned,
        text: error.to_string(),
        fix: "Tests could not be planned, so they did not run".to_owned(),
    });
    let records = [Record::Suite(suite(run, binary, lane, Machine::new(Stack::Unprobed))), problem];
    // The caller is failing already, with a better error than this would give.
    RecordFile::open(&workspace.new_record_file(run)).and_then(|file| file.append(records)).ok();
}

fn suite(run: &RunId, binary: &BinaryId, lane: Option<String>, machine: Machine) -> SuiteRecord {
    SuiteRecord {
        format: FormatVersion,
        run: run.id.clone(),
        time: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs()),
        binary: binary.clone(),
        lane,
        machine,
        stress: None,
    }
}
