//! `gpugate skiplist check`: finds what is wrong with the lists, without a GPU.

mod duplicates;
mod findings;
mod github;
mod names;

use std::time::SystemTime;

use anyhow::Result;
use findings::Findings;
use gpugate_capabilities::{Diagnostic, Fact, Names, Truth, did_you_mean};
use gpugate_engine::{TextFile, lists};
use gpugate_rules::{Entry, Skiplist};

use super::claim::applies;
use super::known::{Known, Named, Search};
use crate::exit::Exit;
use crate::output;
use crate::project::Project;
use crate::words::some;

/// Find mistakes, stale names, duplicates and overdue reviews; exit 1 if there are any
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print what is found as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    search: Search,
}

pub fn run(mut args: Args, project: &Project) -> Result<Exit> {
    let workspace = &project.workspace;
    let (mut findings, mut entries) = (Findings::default(), Vec::new());
    for path in workspace.skiplist_files()? {
        let source = TextFile::read(&path, &workspace.root)?;
        let (sound, problems) = lists::parse(&source);
        entries.extend(sound);
        findings.add_list(source, problems);
    }
    let skiplist = Skiplist::new(entries);
    let entries = skiplist.entries();
    args.search.no_build |= entries.is_empty();
    let known = Known::gather(project, args.search)?;
    let named = known.named_by(&skiplist);

    let (conditions, now) = (&workspace.config.conditions, SystemTime::now());
    let today = &humantime::format_rfc3339_seconds(now).to_string()[..10];
    for (entry, named) in entries.iter().zip(&named) {
        overdue(entry, today, &mut findings);
        if !undefined_facts(entry, named, (&known, conditions), &mut findings) {
            idle(entry, &known, conditions, &mut findings);
        }
    }
    let unchecked = names::check(entries, &named, &known, &mut findings);
    duplicates::check(&skiplist, &named, &mut findings);

    findings.sort();
    match args.json {
        true => output::json(&findings.to_json())?,
        false => findings.print(entries.len(), unchecked, &workspace.root)?,
    }
    Ok(if findings.has_errors() { Exit::DoesNotHold } else { Exit::Fine })
}

fn overdue(entry: &Entry, today: &str, findings: &mut Findings) {
    let Some(((year, month, day), span)) = &entry.review_by else { return };
    let date = format!("{year:04}-{month:02}-{day:02}");
    if *date < *today {
        let problem =
            Diagnostic::new(format!("this entry was due for review on {date}"), span.clone());
        findings.error(entry, problem.hint("remove the entry, or set a new date"));
    }
}

fn idle(entry: &Entry, known: &Known, names: &Names, findings: &mut Findings) {
    let lanes = &known.lanes;
    if !lanes.is_empty()
        && lanes.iter().all(|lane| applies(&entry.rules, &lane.machine, names) == Truth::False)
    {
        let span = entry.layout.conditions.first().unwrap_or(&entry.span).clone();
        let lanes = some(lanes.iter().map(|lane| &lane.name), 6);
        let problem = Diagnostic::new("this entry applies on no saved machine", span);
        findings.warning(entry, problem.hint(format!("it is false on {lanes}")));
    }
}

/// A run stops at a custom fact that a binary's tests need and that it lacks. Says if there is one.
fn undefined_facts(
    entry: &Entry,
    named: &[Named<'_>],
    (known, names): (&Known, &Names),
    findings: &mut Findings,
) -> bool {
    let conditions = entry.rules.iter().flat_map(|rule| rule.conditions());
    let mut facts = conditions.flat_map(|condition| condition.facts(names));
    let problem = facts.find_map(|fact| {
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
    });
    let Some((message, fact)) = problem else { return false };

    let mut defined =
        Vec::from_iter(function_facts(known).chain(names.iter().map(|(name, _)| name)));
    defined.sort_unstable();
    defined.dedup();
    let name = fact.custom_name().unwrap_or_default();
    let hint = if defined.contains(&name) {
        "another binary defines it: confine this entry with `binary`".to_owned()
    } else if defined.is_empty() {
        "define it with `#[gpugate::fact]`, or in .config/gpugate.toml".to_owned()
    } else {
        did_you_mean(name, &defined)
    };
    let span = entry.layout.conditions.first().unwrap_or(&entry.span).clone();
    let span = findings.narrow(entry, span, &fact.to_string());
    findings.error(entry, Diagnostic::new(message, span).hint(hint));
    true
}

fn function_facts(known: &Known) -> impl Iterator<Item = &str> {
    let built = known.binaries.values().flat_map(|binary| &binary.built);
    built.flat_map(|built| &built.custom_facts).map(String::as_str)
}

fn is_defined_anywhere(fact: &Fact, known: &Known) -> bool {
    let mut machines = known.lanes.iter().map(|lane| &lane.machine);
    function_facts(known).any(|name| Some(name) == fact.custom_name())
        || machines.any(|machine| {
            let devices = machine.devices.iter().map(|device| &device.facts);
            devices.chain([&machine.facts]).any(|facts| facts.get(fact).is_some())
        })
}
