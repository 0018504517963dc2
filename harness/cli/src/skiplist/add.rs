//! `gpugate skiplist add`.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use gpugate_capabilities::Wildcard;
use gpugate_engine::{TextFile, lists};
use gpugate_rules::Table;

use super::edit::{Change, Draft, Edit, ListEditor, Review};
use super::rules::CanonicalEntry;
use crate::exit::Exit;
use crate::output;
use crate::project::Project;

const EXAMPLES: &str = "\
Examples:
  gpugate skiplist add xfail 'nvlink::*' --when tegra --bug 'nvbug 6952048'
  gpugate skiplist add require copies_between_devices --gpus 2 --set peers
  gpugate skiplist add mark counts_free_memory --set exclusive --set timeout=2m";

/// Add an entry to a list
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The kind of entry
    #[arg(value_parser = table(), ignore_case = true)]
    table: Table,
    /// The tests that it names; `*` is the only wildcard
    #[arg(required = true, value_name = "PATTERN")]
    tests: Vec<Wildcard>,
    /// Only in this binary, as nextest names it
    #[arg(long, value_name = "PATTERN")]
    binary: Option<String>,
    /// Only where this holds
    #[arg(long, value_name = "COND")]
    when: Option<String>,
    /// What the tests need
    #[arg(long, value_name = "COND")]
    requires: Option<String>,
    /// How many devices they need: a number, or a range such as 2..
    #[arg(long, value_name = "N")]
    gpus: Option<String>,
    /// The bug that they wait on
    #[arg(long, value_name = "ID")]
    bug: Option<String>,
    /// Text that the failure's message holds
    #[arg(long, value_name = "TEXT")]
    matches: Option<String>,
    /// How they fail: fail, crash or timeout
    #[arg(long, value_name = "WORD")]
    outcome: Option<String>,
    /// Why the entry is needed
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// The day after which `check` fails
    #[arg(long, value_name = "YYYY-MM-DD")]
    review_by: Option<String>,
    /// Set any other key; without a value, it is set to true
    #[arg(long, value_name = "KEY[=VALUE]")]
    set: Vec<String>,
    /// The list to add to [default: one that has the bug, the only one, or gpu.toml]
    #[arg(long, value_name = "NAME")]
    file: Option<PathBuf>,
}

/// Reads a table's name from the command line.
pub fn table() -> impl TypedValueParser<Value = Table> {
    PossibleValuesParser::new(Table::ALL.map(Table::name))
        .map(|name| Table::named(&name.to_lowercase()).expect("it is among the possible values"))
}

pub fn run(args: Args, project: &Project) -> Result<Exit> {
    let mut draft = Draft::new(args.table, args.tests)
        .text("binary", args.binary)
        .text("when", args.when)
        .text("requires", args.requires)
        .typed("gpus", args.gpus.as_deref())
        .text("bug", args.bug)
        .text("matches", args.matches)
        .text("outcome", args.outcome)
        .text("reason", args.reason)
        .typed("review_by", args.review_by.as_deref());
    for setting in &args.set {
        let (key, value) = setting.split_once('=').unwrap_or((setting, "true"));
        draft = draft.typed(key.trim(), Some(value.trim()));
    }
    let source = TextFile { name: "the new entry".into(), text: draft.to_string() };
    let entry = lists::parse_sound(&source)?.remove(0);

    let mut lists = ListEditor::open(&project.workspace)?;
    let file = lists.destination(args.file.as_deref(), entry.bug())?;
    let canonical = CanonicalEntry::of(&entry);
    let others = lists.skiplist.entries().iter();
    let alike = others.filter(|other| CanonicalEntry::of(other) == canonical);
    // For each pattern that is listed already, the place of its entry. The new entry has none yet.
    let mut taken: HashMap<_, _> =
        alike.flat_map(|e| e.tests.iter().map(|test| (&test.wildcard, Some(&e.place)))).collect();
    draft.tests.clear();
    for test in entry.tests.iter().map(|test| &test.wildcard) {
        match taken.insert(test, None) {
            None => draft.tests.push(test.clone()),
            Some(Some(place)) => {
                output::print(&format!("{place} already says this of `{test}`.\n"))?
            }
            Some(None) => {}
        }
    }
    if !draft.tests.is_empty() {
        let change = Change { edit: Edit::Append { file, draft }, why: "a new entry".to_owned() };
        Review::ACCEPT_ALL.run(&lists, &[change])?;
        output::print("To check that its tests exist: `gpugate skiplist check`\n")?;
    }
    Ok(Exit::Fine)
}
