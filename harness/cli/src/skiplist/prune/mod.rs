//! `gpugate skiplist prune`: removes what names tests that are gone, or that now pass.

mod evidence;
mod sources;
mod witness;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use evidence::{Evidence, Finding};
use gpugate_rules::{Entry, Pattern};
use sources::Sources;

use super::edit::{Change, Edit, Lists, Review};
use super::known::{Known, Named, Search};
use super::sites;
use crate::exit::Exit;
use crate::project::Project;
use crate::words::some;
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
    search: Search,
}

pub fn run(args: Args, project: &Project) -> Result<Exit> {
    let has_records = !args.records.is_empty() || records::any(project)?;
    let sites = if has_records { sites::read(&args.records, project)? } else { Vec::new() };
    let mut known = Known::gather_what_builds(project, args.search)?;
    // The last run was of this checkout, whose listing is newer.
    if !known.is_whole || !args.records.is_empty() {
        sites::teach(&sites, &mut known);
    }
    let lists = Lists::open(&project.workspace)?;
    let skiplist = &lists.skiplist;
    let mut evidence =
        Evidence::new(&sites, &known, skiplist, &project.workspace.config.conditions);
    let sources = LazyCell::new(|| Sources::scan(&project.workspace.root, &known));

    let (mut changes, mut notes) = (Vec::new(), String::new());
    let named = known.named_by(skiplist);
    for (index, (entry, named)) in skiplist.entries().iter().zip(&named).enumerate() {
        let (mut patterns, mut whys) = (Vec::new(), BTreeSet::new());
        for (at, (pattern, tests)) in entry.tests.iter().zip(named).enumerate() {
            let finding = evidence.weigh(entry, tests).or_else(|| {
                let is_unbuilt = known.has_listed(entry) && tests.iter().all(|(_, t)| !t.is_built);
                is_unbuilt.then(|| absence(entry, pattern, tests, &sources))?
            });
            match finding {
                Some(Finding::Goes(why)) => {
                    patterns.push(at);
                    whys.insert(why);
                }
                Some(Finding::Stays(why)) => {
                    notes += &format!("{}: `{}` stays: {why}.\n", entry.place, pattern.wildcard);
                }
                None => {}
            }
        }
        if !patterns.is_empty() {
            changes
                .push(Change { edit: Edit::Remove { entry: index, patterns }, why: some(whys, 3) });
        }
    }
    args.review.conduct(&lists, &changes)?;

    notes += &evidence.stale_markers();
    if changes.is_empty() {
        notes += "Nothing can be pruned.\n";
    }
    if !has_records {
        notes += "There is no run to show what passes: make one with `gpugate run`.\n";
    }
    output::print(&notes)?;
    Ok(Exit::Fine)
}

/// What it means that a pattern names no test that was built here.
fn absence(
    entry: &Entry,
    pattern: &Pattern,
    tests: &Named<'_>,
    sources: &Sources<'_>,
) -> Option<Finding> {
    let stays = |why: &str| Some(Finding::Stays(why.to_owned()));
    match (tests.is_empty(), sources.hides(entry, &pattern.wildcard)) {
        (true, false) => Some(Finding::Goes(format!("`{}` names no test", pattern.wildcard))),
        (true, true) => stays(
            "it is in the source, but was not built. Turn its feature on, or save a lane that has it",
        ),
        (false, false) => stays(
            "it seems gone from the source, but a lane or a record lists it. Save that lane again, \
             or leave that record out",
        ),
        (false, true) => None,
    }
}
