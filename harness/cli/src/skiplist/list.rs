//! `gpugate skiplist list`: entries and the markers in source, together.

use std::collections::BTreeMap;

use anyhow::Result;
use gpugate_capabilities::{Condition, Machine, Truth, Wildcard};
use gpugate_engine::lists;
use gpugate_rules::{BinaryId, Bug, Entry, Marker, Place, Rule, Skiplist};
use serde::Serialize;

use super::known::{BuildOptions, KnownTests};
use super::rules::{applies, marker_name};
use crate::exit::Exit;
use crate::project::Project;
use crate::words::first_few;
use crate::{output, plan};

/// Show entries and the markers in source, by bug, test or machine
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only what waits on this bug
    #[arg(long, value_name = "ID")]
    bug: Option<Bug>,
    /// Only the rules for these tests, including every kind of marker in source
    #[arg(long, value_name = "PATTERN")]
    tests: Vec<Wildcard>,
    /// Only what may apply on this lane, built-in machine or machine file
    #[arg(long, value_name = "NAME_OR_FILE")]
    machine: Vec<String>,
    /// What to group by
    #[arg(long, value_enum, default_value_t = GroupBy::Bug)]
    by: GroupBy,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    build: BuildOptions,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum GroupBy {
    Bug,
    Test,
    Machine,
}

/// One rule, with the tests and the machines that it applies to.
#[derive(Serialize)]
struct ListedRule<'a> {
    marker: String,
    when: Option<&'a Condition>,
    bug: Option<&'a Bug>,
    matches: Option<&'a str>,
    reason: Option<&'a str>,
    #[serde(flatten)]
    place: &'a Place,
    in_source: bool,
    /// An entry's patterns.
    patterns: Vec<String>,
    tests: Vec<TestName<'a>>,
    /// The lanes, or the machines asked for, on which it may apply.
    machines: Vec<&'a str>,
    #[serde(skip)]
    rule: &'a Rule,
}

#[derive(Serialize, Clone, Copy, PartialEq)]
struct TestName<'a> {
    binary: &'a BinaryId,
    name: &'a str,
}

pub fn run(args: Args, project: &Project) -> Result<Exit> {
    let skiplist = lists::load(&project.workspace)?;
    let mut asked = Vec::new();
    for marker_name in &args.machine {
        asked.extend(plan::machines::find(marker_name, &project.workspace)?);
    }
    let known = KnownTests::gather(project, args.build)?;
    let machines = if asked.is_empty() { &known.lanes } else { &asked };
    let names = &project.workspace.config.conditions;

    let mut rows = rows(&skiplist, &known, &args.tests);
    for row in &mut rows {
        let may_apply = |machine: &Machine| applies([row.rule], machine, names) != Truth::False;
        row.machines =
            machines.iter().filter(|m| may_apply(&m.machine)).map(|m| &*m.name).collect();
    }
    rows.retain(|row| asked.is_empty() || !row.machines.is_empty());
    rows.retain(|row| args.bug.is_none() || row.bug == args.bug.as_ref());
    match args.json {
        true => output::json(&rows)?,
        false if rows.is_empty() => output::print("No entry or marker matches.\n")?,
        false => output::print(&table(&rows, args.by))?,
    }
    Ok(Exit::Fine)
}

/// Most tests have a `requires`, which would crowd the list. So of the markers in source, only
/// skips and those with a bug are shown, unless tests are asked for by name.
fn rows<'a>(
    skiplist: &'a Skiplist,
    known: &'a KnownTests,
    wanted: &[Wildcard],
) -> Vec<ListedRule<'a>> {
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|w| w.matches(name));
    let mut listed = vec![Vec::new(); skiplist.entries().len()];
    let mut marked = BTreeMap::new();
    for (binary, known) in known.tests().filter(|(_, known)| known.test.names().any(is_wanted)) {
        let test = TestName { binary, name: &known.test.name };
        skiplist
            .matches(binary, &known.test)
            .iter()
            .for_each(|found| listed[found.entry].push(test));
        for rule in &known.test.rules {
            let marker = &rule.marker;
            if !wanted.is_empty() || marker.bug().is_some() || matches!(marker, Marker::Skip { .. })
            {
                let when = rule.when.as_ref().map(Condition::to_string);
                let key = (&rule.place, marker.to_string(), when);
                marked.entry(key).or_insert_with(|| ListedRule::new(rule, None)).tests.push(test);
            }
        }
    }
    let mut rows = Vec::new();
    for (entry, mut tests) in skiplist.entries().iter().zip(listed) {
        tests.dedup();
        if !tests.is_empty() || entry.tests.iter().any(|p| is_wanted(&p.wildcard.to_string())) {
            let row =
                |rule| ListedRule { tests: tests.clone(), ..ListedRule::new(rule, Some(entry)) };
            rows.extend(entry.rules.iter().map(row));
        }
    }
    rows.extend(marked.into_values());
    rows
}

impl<'a> ListedRule<'a> {
    fn new(rule: &'a Rule, entry: Option<&'a Entry>) -> Self {
        let (matches, reason) = match &rule.marker {
            Marker::Xfail { expected, .. } | Marker::Flaky { expected, .. } => {
                (expected.matches.as_deref(), expected.reason.as_deref())
            }
            Marker::Skip { reason, .. } | Marker::Uncovered(reason) => (None, Some(&**reason)),
            Marker::ThreadUnsafe { reason } => (None, reason.as_deref()),
            _ => (None, entry.and_then(|entry| entry.reason.as_deref())),
        };
        Self {
            marker: marker_name(&rule.marker),
            when: rule.when.as_ref(),
            bug: rule.marker.bug(),
            matches,
            reason,
            place: &rule.place,
            in_source: entry.is_none(),
            patterns: entry.iter().flat_map(|e| &e.tests).map(|p| p.wildcard.to_string()).collect(),
            tests: Vec::new(),
            machines: Vec::new(),
            rule,
        }
    }

    fn groups(&self, by: GroupBy) -> Vec<String> {
        match by {
            GroupBy::Bug => vec![self.bug.map_or("(no bug)".to_owned(), Bug::to_string)],
            GroupBy::Test if self.tests.is_empty() => self.patterns.clone(),
            GroupBy::Test => {
                self.tests.iter().map(|t| format!("{} {}", t.binary, t.name)).collect()
            }
            GroupBy::Machine if self.machines.is_empty() => vec!["(no lane)".to_owned()],
            GroupBy::Machine => self.machines.iter().map(|name| (*name).to_owned()).collect(),
        }
    }
}

fn table(rows: &[ListedRule<'_>], by: GroupBy) -> String {
    let mut lines = Vec::new();
    for row in rows {
        let other = match (by, row.in_source) {
            (GroupBy::Test, _) => row.bug.map(Bug::to_string).unwrap_or_default(),
            (_, true) => first_few(row.tests.iter().map(|test| test.name), 3),
            (_, false) => first_few(&row.patterns, 3),
        };
        let marker = match row.bug {
            Some(bug) if by == GroupBy::Machine => format!("{} ({bug})", row.marker),
            _ => row.marker.clone(),
        };
        let when = row.when.map_or("always".to_owned(), Condition::to_string);
        let rest =
            [marker, other, when, row.place.to_string(), row.reason.unwrap_or("").to_owned()];
        lines.extend(row.groups(by).into_iter().map(|group| [&[group][..], &rest].concat()));
    }
    lines.sort_by_cached_key(|line| (line[0].starts_with('('), line[0].clone()));
    let (first, other) = match by {
        GroupBy::Bug => ("Bug", "Tests"),
        GroupBy::Test => ("Test", "Bug"),
        GroupBy::Machine => ("Machine", "Tests"),
    };
    output::table(&[first, "Marker", other, "When", "Where", "Reason"], lines)
}
