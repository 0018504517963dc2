//! `gpugate skiplist remove`.

use std::collections::BTreeMap;

use anyhow::Result;
use gpugate_capabilities::Wildcard;
use gpugate_rules::{Bug, Entry, Table};

use super::add::table;
use super::claim::word;
use super::edit::{Change, Edit, Lists, Review};
use super::known::{Known, Search};
use crate::exit::Exit;
use crate::output;
use crate::project::Project;
use crate::words::some;

/// Remove tests from entries, or all that a bug excused
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    search: Search,
}

#[derive(Debug, clap::Args)]
#[command(about = None)]
struct Choice {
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

impl Choice {
    fn selects(&self, entry: &Entry) -> bool {
        self.table.is_none_or(|table| table == entry.table)
            && self.bug.as_ref().is_none_or(|bug| entry.bug() == Some(bug))
    }

    fn names(&self, listed: &Wildcard) -> bool {
        let matches = |given: &Wildcard| given == listed || given.matches(&listed.to_string());
        self.tests.is_empty() || self.tests.iter().any(matches)
    }
}

pub fn run(Args { choice, search }: Args, project: &Project) -> Result<Exit> {
    let known =
        choice.bug.is_some().then(|| Known::gather_what_builds(project, search)).transpose()?;
    let lists = Lists::open(&project.workspace)?;
    let entries = lists.skiplist.entries().iter().enumerate();
    let (mut changes, mut notes) = (Vec::new(), String::new());
    for (index, entry) in entries.filter(|(_, entry)| choice.selects(entry)) {
        let (patterns, kept): (Vec<usize>, _) =
            (0..entry.tests.len()).partition(|&at| choice.names(&entry.tests[at].wildcard));
        for wider in kept.iter().map(|&at| &entry.tests[at].wildcard) {
            for test in choice.tests.iter().filter(|test| wider.matches(&test.to_string())) {
                notes += &format!("{}: `{wider}` still names `{test}`.\n", entry.place);
            }
        }
        if !patterns.is_empty() {
            let why = if kept.is_empty() { "the entry goes" } else { "the entry is narrowed" };
            changes.push(Change { edit: Edit::Remove { entry: index, patterns }, why: why.into() });
        }
    }
    Review::NONE.conduct(&lists, &changes)?;
    if changes.is_empty() {
        notes +=
            "No entry matches, so nothing was removed. `gpugate skiplist list` shows them all.\n";
    }
    output::print(&notes)?;

    if let (Some(bug), Some(known)) = (&choice.bug, known) {
        output::print(&markers(&known, bug))?;
    }
    Ok(if changes.is_empty() { Exit::DoesNotHold } else { Exit::Fine })
}

fn markers(known: &Known, bug: &Bug) -> String {
    let mut found = BTreeMap::<_, Vec<&str>>::new();
    for (_, known) in known.tests() {
        for rule in known.test.rules.iter().filter(|rule| rule.marker.bug() == Some(bug)) {
            found.entry((&rule.place, word(&rule.marker))).or_default().push(&known.test.name);
        }
    }
    let line = |((place, word), tests)| {
        format!("{place}: remove this {word} for {bug} by hand ({})\n", some(tests, 3))
    };
    found.into_iter().map(line).collect()
}
