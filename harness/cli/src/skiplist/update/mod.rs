//! `gpugate skiplist update`: turns recorded failures into proposed entries.

mod edits;
mod options;
mod patterns;
mod proposal;
mod remark;
mod triage;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail};
use edits::EditMaker;
use gpugate_capabilities::Stack;
use gpugate_rules::{BinaryId, Outcome, Table, Test, Verdict};
use options::UpdateOptions;
use proposal::{EntryKey, Proposal};
use remark::Remark;
use triage::Triage;

use super::edit::{Change, ListEditor, Review};
use super::known::{BuildOptions, KnownTests};
use super::machine_runs::{self, MachineRuns};
use crate::exit::Exit;
use crate::project::Project;
use crate::words::{count, first_few};
use crate::{failure, output};

/// Propose entries for the failures of the last run, or of several machines' runs
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Record files, or folders that hold them [default: the last run]
    records: Vec<PathBuf>,
    #[command(flatten)]
    options: UpdateOptions,
    #[command(flatten)]
    review: Review,
    #[command(flatten)]
    build: BuildOptions,
}

pub fn run(mut args: Args, project: &Project) -> Result<Exit> {
    let machines = machine_runs::read(&args.records, project)?;
    args.build.no_build |= !machines.iter().any(needs_manifests);
    let mut known = KnownTests::gather_best_effort(project, args.build)?;
    machine_runs::add_tests(&machines, &mut known);
    let mut lists = ListEditor::open(&project.workspace)?;
    let file = lists.destination(args.options.file.as_deref(), args.options.bug.as_ref())?;

    let names = &project.workspace.config.conditions;
    let mut triage = Triage::new(&args.options, &machines, &lists.skiplist, names);
    for (id, binary) in &known.binaries {
        binary.tests.values().for_each(|known| triage.add_test(id, binary, &known.test));
    }
    let maker = EditMaker::new(&args.options, &lists.skiplist, file);
    let change = |((id, key), proposal): (&(&BinaryId, EntryKey), &Proposal<'_>)| {
        let edit = maker.edit(id, &known.binaries[*id], key, &proposal.tests)?;
        Some(Change { edit, why: describe_proposal(key, proposal, &machines) })
    };
    let changes = Vec::from_iter(triage.proposals.iter().filter_map(change));
    if let (true, Some(tests)) = (changes.is_empty(), triage.remarks.get(&Remark::NoBug)) {
        bail!("{} ({})", Remark::NoBug, first_few(tests, 3));
    }
    args.review.run(&lists, &changes)?;

    let broken = Vec::from_iter(machines.iter().filter(|group| group.machine.stack.is_broken()));
    let mut notes = String::from_iter(broken.iter().map(|group| {
        let (label, stack) = (group.label(), &group.machine.stack);
        format!("Nothing is proposed for {label}: its GPU stack is {stack}\n")
    }));
    let problems = machines.iter().flat_map(|group| &group.runs).flat_map(|run| &run.problems);
    let problems = BTreeSet::from_iter(problems.map(|problem| &problem.text));
    notes.extend(problems.iter().map(|text| format!("No entry can excuse this: {text}\n")));
    notes += &describe_remarks(&triage.remarks);
    if notes.is_empty() && changes.is_empty() {
        notes += "No failure in these records needs a new entry.\n";
    }
    output::print(&notes)?;
    let is_sick = !broken.is_empty() || triage.remarks.contains_key(&Remark::MachineFailure);
    Ok(if changes.is_empty() && is_sick {
        Exit::BrokenOrUndecided
    } else if !problems.is_empty() || triage.remarks.keys().any(Remark::stays_red) {
        Exit::DoesNotHold
    } else {
        Exit::Fine
    })
}

/// Whether the tests must be built. Records name every test, so manifests are needed for only two
/// things: to tell an rstest case from a name that looks like one, and to show that a test which
/// failed on an unprobed machine needs no GPU. Neither matters if a driver was missing.
fn needs_manifests(group: &MachineRuns) -> bool {
    let tests = group.runs.iter().flat_map(|run| run.tests());
    let mut results = tests.flat_map(|(.., test)| &test.results);
    results.any(|result| match (result.judgement.verdict, &result.judgement.outcome) {
        (Verdict::Fail, Outcome::Failed(_, message)) => {
            let may_be_a_case = Test::named(&result.test).function.is_some();
            (may_be_a_case || group.machine.stack == Stack::Unprobed)
                && failure::missing_requirement(message).is_none()
        }
        _ => false,
    })
}

fn describe_proposal(key: &EntryKey, proposal: &Proposal<'_>, machines: &[MachineRuns]) -> String {
    let on =
        |indices: &BTreeSet<usize>| first_few(indices.iter().map(|&at| machines[at].label()), 4);
    let (tests, failed_on) = (count(proposal.tests.len(), "test"), on(&proposal.failed_on));
    match key.table {
        Table::Require => format!("{tests} lacked a driver or a library on {failed_on}"),
        Table::Mark if proposal.victims.is_empty() => {
            format!("{tests} failed after other tests, and passed alone, on {failed_on}")
        }
        Table::Mark => {
            let victims = first_few(&proposal.victims, 3);
            format!("{tests} made a later test fail ({victims}) on {failed_on}")
        }
        Table::Flaky => format!("{tests} both failed and passed on {failed_on}"),
        _ if proposal.passed_on.is_empty() => format!("{tests} failed on {failed_on}"),
        _ => format!("{tests} failed on {failed_on}, and passed on {}", on(&proposal.passed_on)),
    }
}

fn describe_remarks(remarks: &BTreeMap<Remark, BTreeSet<&str>>) -> String {
    let line = |(remark, tests): (&Remark, &BTreeSet<&str>)| {
        format!("{} ({}): {remark}.\n", count(tests.len(), "test"), first_few(tests, 3))
    };
    remarks.iter().map(line).collect()
}
