//! `gpugate skiplist prune`: removes the patterns whose tests are gone, or now pass.

mod evidence;
mod passes;
mod sources;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use gpugate_rules::{Entry, Pattern};
use passes::{PassCheck, PruneDecision};
use sources::SourceScan;

use super::edit::{Change, Edit, ListEditor, Review};
use super::known::{BuildOptions, KnownTests, MatchedTests};
use super::machine_runs;
use crate::exit::Exit;
use crate::project::Project;
use crate::words::first_few;
use crate::{output, records};

/// Remove entries whose tests are gone, or now pass
#[derive(Debug, clap::Args)]
#[command(
    after_help = "To find skips that are no longer needed, first run `gpugate run --recheck`."
)]
pub struct Args {
    /// Record files, or folders that hold them [default: the last run, if there is one]
    records: Vec<PathBuf>,
    #[command(flatten)]
    review: Review,
    #[command(flatten)]
    build: BuildOptions,
}

pub fn run(args: Args, project: &Project) -> Result<Exit> {
    let has_records = !args.records.is_empty() || records::any(project)?;
    let machines =
        if has_records { machine_runs::read(&args.records, project)? } else { Vec::new() };
    let mut known = KnownTests::gather_best_effort(project, args.build)?;
    // The last run was of this checkout, so a complete listing of it supersedes that run's names.
    if !known.is_complete || !args.records.is_empty() {
        machine_runs::add_tests(&machines, &mut known);
    }
    let lists = ListEditor::open(&project.workspace)?;
    let skiplist = &lists.skiplist;
    let mut passes =
        PassCheck::new(&machines, &known, skiplist, &project.workspace.config.conditions);
    // The source is read only if some pattern names no built test.
    let sources = LazyCell::new(|| SourceScan::scan(&project.workspace.root, &known));

    let (mut changes, mut notes) = (Vec::new(), String::new());
    let named = known.named_by(skiplist);
    for (index, (entry, named)) in skiplist.entries().iter().zip(&named).enumerate() {
        let (mut patterns, mut reasons) = (Vec::new(), BTreeSet::new());
        for (at, (pattern, tests)) in entry.tests.iter().zip(named).enumerate() {
            let decision = passes.decide(entry, tests).or_else(|| {
                let unlisted = known.unlisted.keys().find(|id| entry.covers_binary(id));
                if let Some(id) = unlisted.filter(|_| tests.is_empty()) {
                    let why = format!("it may name tests of {id}, which cannot be listed here");
                    return Some(PruneDecision::Keep(why));
                }
                let is_unbuilt = known.has_listed(entry) && tests.iter().all(|(_, t)| !t.is_built);
                is_unbuilt.then(|| decide_unbuilt(entry, pattern, tests, &sources))?
            });
            match decision {
                Some(PruneDecision::Remove(why)) => {
                    patterns.push(at);
                    reasons.insert(why);
                }
                Some(PruneDecision::Keep(why)) => {
                    notes += &format!("{}: `{}` stays: {why}.\n", entry.place, pattern.wildcard);
                }
                None => {}
            }
        }
        if !patterns.is_empty() {
            let edit = Edit::Remove { entry: index, patterns };
            changes.push(Change { edit, why: first_few(reasons, 3) });
        }
    }
    args.review.run(&lists, &changes)?;

    notes += &passes.stale_markers();
    if changes.is_empty() {
        notes += "Nothing can be pruned.\n";
    }
    if !has_records {
        notes += "There is no run to show what passes: make one with `gpugate run`.\n";
    }
    output::print(&notes)?;
    Ok(Exit::Fine)
}

/// What to do with a pattern that names no test that was built here.
fn decide_unbuilt(
    entry: &Entry,
    pattern: &Pattern,
    tests: &MatchedTests<'_>,
    sources: &SourceScan<'_>,
) -> Option<PruneDecision> {
    let keep = |why: &str| Some(PruneDecision::Keep(why.to_owned()));
    match (tests.is_empty(), sources.has_unbuilt(entry, &pattern.wildcard)) {
        (true, false) => {
            Some(PruneDecision::Remove(format!("`{}` names no test", pattern.wildcard)))
        }
        (true, true) => keep(
            "it is in the source, but was not built. Turn its feature on, or save a lane that has it",
        ),
        (false, false) => keep(
            "it seems gone from the source, but a lane or a record lists it. Save that lane again, \
             or leave that record out",
        ),
        (false, true) => None,
    }
}
