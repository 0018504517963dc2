//! `gpugate skiplist remove`.

use std::collections::BTreeMap;

use anyhow::Result;
use gpugate_capabilities::Wildcard;
use gpugate_rules::{Bug, Entry, Table};

use super::add::table;
use super::edit::{Change, Edit, ListEditor, Review};
use super::known::{BuildOptions, KnownTests};
use super::rules::marker_name;
use crate::exit::Exit;
use crate::output;
use crate::project::Project;
use crate::words::first_few;

/// Remove tests from entries, or every entry for one bug
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    filter: RemoveFilter,
    #[command(flatten)]
    build: BuildOptions,
}

#[derive(Debug, clap::Args)]
#[command(about = None)]
struct RemoveFilter {
    /// The patterns to remove, as the lists spell them; `*` here matches several
    #[arg(value_name = "PATTERN", required_unless_present = "bug")]
    tests: Vec<Wildcard>,
    /// Only from entries with this bug, and show the markers in source that have it
    #[arg(long, value_name = "ID")]
    bug: Option<Bug>,
    /// Only from entries of this kind
    #[arg(long, value_parser = table(), ignore_case = true)]
    table: Option<Table>,
}

impl RemoveFilter {
    fn selects(&self, entry: &Entry) -> bool {
        self.table.is_none_or(|table| table == entry.table)
            && self.bug.as_ref().is_none_or(|bug| entry.bug() == Some(bug))
    }

    fn names(&self, listed: &Wildcard) -> bool {
        let matches = |given: &Wildcard| given == listed || given.matches(&listed.to_string());
        self.tests.is_empty() || self.tests.iter().any(matches)
    }
}

pub fn run(Args { filter, build }: Args, project: &Project) -> Result<Exit> {
    let known =
        filter.bug.is_some().then(|| KnownTests::gather_best_effort(project, build)).transpose()?;
    let lists = ListEditor::open(&project.workspace)?;
    let entries = lists.skiplist.entries().iter().enumerate();
    let (mut changes, mut notes) = (Vec::new(), String::new());
    for (index, entry) in entries.filter(|(_, entry)| filter.selects(entry)) {
        let (patterns, kept): (Vec<usize>, _) =
            (0..entry.tests.len()).partition(|&at| filter.names(&entry.tests[at].wildcard));
        for wider in kept.iter().map(|&at| &entry.tests[at].wildcard) {
            for test in filter.tests.iter().filter(|test| wider.matches(&test.to_string())) {
                notes += &format!("{}: `{wider}` still names `{test}`.\n", entry.place);
            }
        }
        if !patterns.is_empty() {
            let why =
                if kept.is_empty() { "the entry is removed" } else { "the entry is narrowed" };
            changes.push(Change { edit: Edit::Remove { entry: index, patterns }, why: why.into() });
        }
    }
    Review::ACCEPT_ALL.run(&lists, &changes)?;
    if changes.is_empty() {
        notes +=
            "No entry matches, so nothing was removed. `gpugate skiplist list` shows them all.\n";
    }
    output::print(&notes)?;

    if let (Some(bug), Some(known)) = (&filter.bug, known) {
        output::print(&markers_to_remove(&known, bug))?;
    }
    Ok(if changes.is_empty() { Exit::DoesNotHold } else { Exit::Fine })
}

fn markers_to_remove(known: &KnownTests, bug: &Bug) -> String {
    let mut found = BTreeMap::<_, Vec<&str>>::new();
    for (_, known) in known.tests() {
        for rule in known.test.rules.iter().filter(|rule| rule.marker.bug() == Some(bug)) {
            let marker = (&rule.place, marker_name(&rule.marker));
            found.entry(marker).or_default().push(&known.test.name);
        }
    }
    let line = |((place, marker), tests)| {
        format!("{place}: remove this {marker} for {bug} by hand ({})\n", first_few(tests, 3))
    };
    found.into_iter().map(line).collect()
}
