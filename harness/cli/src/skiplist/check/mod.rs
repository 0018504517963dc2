//! `gpugate skiplist check`: finds what is wrong with the lists, without a GPU.

mod duplicates;
mod findings;
mod github;
mod located;
mod names;

use std::time::SystemTime;

use anyhow::{Result, anyhow};
use findings::Findings;
use gpugate_capabilities::catalogue::Source;
use gpugate_capabilities::{Diagnostic, Fact, Names, Truth, did_you_mean};
use gpugate_engine::lists;
use gpugate_rules::{Entry, Skiplist};

use super::known::{BuildOptions, KnownTests, MatchedTests};
use super::rules::applies;
use crate::exit::Exit;
use crate::output;
use crate::project::Project;
use crate::words::first_few;

/// Find mistakes, stale names, duplicates and overdue reviews; exit 1 if there are any
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print what is found as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    build: BuildOptions,
}

pub fn run(mut args: Args, project: &Project) -> Result<Exit> {
    let workspace = &project.workspace;
    let (mut findings, mut entries) = (Findings::default(), Vec::new());
    for source in lists::read_all(workspace)? {
        let (sound, problems) = lists::parse(&source);
        entries.extend(sound);
        findings.add_list(source, problems);
    }
    let skiplist = Skiplist::new(entries);
    let entries = skiplist.entries();
    args.build.no_build |= entries.is_empty();
    let (known, dropped) = KnownTests::gather_checked(project, args.build)?;
    let named = known.named_by(&skiplist);

    let (conditions, now) = (&workspace.config.conditions, SystemTime::now());
    let today = &humantime::format_rfc3339_seconds(now).to_string()[..10];
    for (entry, named) in entries.iter().zip(&named) {
        overdue(entry, today, &mut findings);
        match undefined_fact(entry, named, &known, conditions, &findings) {
            Some(error) => findings.error(entry, error),
            None => applies_nowhere(entry, &known, conditions, &mut findings),
        }
    }
    let unchecked = names::check(entries, &named, &known, &mut findings);
    duplicates::check(&skiplist, &named, &mut findings);

    findings.sort();
    match args.json {
        true => output::json(&findings.to_json())?,
        false => findings.print(entries.len(), unchecked, &workspace.root)?,
    }
    dropped.iter().for_each(|complaint| output::error(&anyhow!("{complaint}")));
    Ok(if findings.has_errors() || !dropped.is_empty() { Exit::DoesNotHold } else { Exit::Fine })
}

fn overdue(entry: &Entry, today: &str, findings: &mut Findings) {
    let (Some(date), Some(span)) = (&entry.review_by, &entry.spans.review_by) else { return };
    if date.as_str() < today {
        let problem =
            Diagnostic::new(format!("this entry was due for review on {date}"), span.clone());
        findings.error(entry, problem.hint("remove the entry, or set a new date"));
    }
}

fn applies_nowhere(entry: &Entry, known: &KnownTests, names: &Names, findings: &mut Findings) {
    let lanes = &known.lanes;
    // A lane is saved without a sanitizer, and may be run with one.
    let conditions = entry.rules.iter().flat_map(|rule| rule.conditions());
    let mut facts = conditions.flat_map(|condition| condition.facts(names));
    if !lanes.is_empty()
        && !facts.any(|fact| fact.spec().source == Source::RunOption)
        && lanes.iter().all(|lane| applies(&entry.rules, &lane.machine, names) == Truth::False)
    {
        let span = entry.spans.condition.as_ref().unwrap_or(&entry.spans.header).clone();
        let lanes = first_few(lanes.iter().map(|lane| &lane.name), 6);
        let problem = Diagnostic::new("this entry applies on no saved machine", span);
        findings.warning(entry, problem.hint(format!("it is false on {lanes}")));
    }
}

/// The error for a custom fact that the entry uses and a binary lacks. It would stop a run.
fn undefined_fact(
    entry: &Entry,
    named: &[MatchedTests<'_>],
    known: &KnownTests,
    names: &Names,
    findings: &Findings,
) -> Option<Diagnostic> {
    let conditions = entry.rules.iter().flat_map(|rule| rule.conditions());
    let mut facts = conditions.flat_map(|condition| condition.facts(names));
    let (message, fact) = facts.find_map(|fact| {
        let name = fact.custom_name()?;
        let built = |id| Some((id, &known.binaries[id].built.as_ref()?.custom_facts));
        let mut users = named.iter().flatten().filter(|(_, test)| test.is_built).peekable();
        let message = if users.peek().is_some() {
            let lacks = |(_, defined): &(_, &Vec<String>)| defined.iter().all(|own| own != name);
            let (binary, _) = users.filter_map(|(id, _)| built(*id)).find(lacks)?;
            format!("nothing defines `{fact}` for {binary}")
        } else if known.has_listed(entry) && !is_defined_anywhere(&fact, known) {
            format!("nothing defines `{fact}`")
        } else {
            return None;
        };
        Some((message, fact))
    })?;

    let mut defined =
        Vec::from_iter(function_facts(known).chain(names.iter().map(|(name, _)| name)));
    defined.sort_unstable();
    defined.dedup();
    let name = fact.custom_name().unwrap_or_default();
    let hint = if defined.contains(&name) {
        "another binary defines it: limit this entry with `binary`".to_owned()
    } else if defined.is_empty() {
        "define it with `#[gpugate::fact]`, or in .config/gpugate.toml".to_owned()
    } else {
        did_you_mean(name, &defined)
    };
    let span = entry.spans.condition.as_ref().unwrap_or(&entry.spans.header).clone();
    let span = findings.narrow(entry, span, &fact.to_string());
    Some(Diagnostic::new(message, span).hint(hint))
}

fn function_facts(known: &KnownTests) -> impl Iterator<Item = &str> {
    let built = known.binaries.values().flat_map(|binary| &binary.built);
    built.flat_map(|built| &built.custom_facts).map(String::as_str)
}

fn is_defined_anywhere(fact: &Fact, known: &KnownTests) -> bool {
    let mut machines = known.lanes.iter().map(|lane| &lane.machine);
    function_facts(known).any(|name| Some(name) == fact.custom_name())
        || machines.any(|machine| {
            let devices = machine.devices.iter().map(|device| &device.facts);
            devices.chain([&machine.facts]).any(|facts| facts.get(fact).is_some())
        })
}
