//! `gpugate skiplist update`: turns recorded failures into proposed entries.

mod cause;
mod left;
mod patterns;
mod triage;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail};
use gpugate_capabilities::{Condition, Stack, Wildcard};
use gpugate_rules::{BinaryId, Bug, Failure, Outcome, Table, Test, Verdict};
use left::Left;
use triage::{Kind, Proposal, Triage};

use super::edit::{Change, Draft, Edit, Lists, Review};
use super::known::{Known, Search};
use super::sites::{self, Site};
use crate::exit::Exit;
use crate::output;
use crate::project::Project;
use crate::words::{count, some};

/// Propose entries for the failures of the last run, or of several machines' runs
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Record files, or folders that hold them [default: the last run]
    records: Vec<PathBuf>,
    #[command(flatten)]
    request: Request,
    /// The list to add to [default: one that has the bug, the only one, or gpu.toml]
    #[arg(long, value_name = "NAME")]
    file: Option<PathBuf>,
    #[command(flatten)]
    review: Review,
    #[command(flatten)]
    search: Search,
}

/// Which failures to excuse, and how.
#[derive(Debug, clap::Args)]
#[command(about = None)]
struct Request {
    /// The bug behind the failures; a missing driver or library needs none
    #[arg(long, value_name = "ID")]
    bug: Option<Bug>,
    /// Where the bug shows [default: worked out from the machines]
    #[arg(long, value_name = "COND")]
    when: Option<Condition>,
    /// Only failures whose message holds this text, which becomes their `matches`
    #[arg(long, value_name = "TEXT", value_parser = not_blank)]
    matching: Option<String>,
    /// Only these tests
    #[arg(long, value_name = "PATTERN")]
    tests: Vec<Wildcard>,
    /// The `reason` of the new entries
    #[arg(long, value_name = "TEXT", value_parser = not_blank)]
    reason: Option<String>,
}

fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}

pub fn run(mut args: Args, project: &Project) -> Result<Exit> {
    let sites = sites::read(&args.records, project)?;
    args.search.no_build |= !sites.iter().any(needs_manifests);
    let mut known = Known::gather_what_builds(project, args.search)?;
    sites::teach(&sites, &mut known);
    let mut lists = Lists::open(&project.workspace)?;
    let file = lists.destination(args.file.as_deref(), args.request.bug.as_ref())?;

    let names = &project.workspace.config.conditions;
    let mut triage = Triage::new(&args.request, &sites, &lists.skiplist, names);
    for (id, binary) in &known.binaries {
        binary.tests.values().for_each(|known| triage.test(id, binary, &known.test));
    }
    let change = |((binary, kind), proposal): (&(&BinaryId, Kind), &Proposal<'_>)| Change {
        edit: Edit::Append(file.clone(), draft(binary, kind, proposal, &known, &args.request)),
        why: why(kind, proposal, &sites),
    };
    let changes = Vec::from_iter(triage.proposals.iter().map(change));
    if let (true, Some(tests)) = (changes.is_empty(), triage.left.get(&Left::NoBug)) {
        bail!("{} ({})", Left::NoBug, some(tests, 3));
    }
    args.review.conduct(&lists, &changes)?;

    let broken = Vec::from_iter(sites.iter().filter(|site| site.machine.stack.is_broken()));
    let mut notes = String::from_iter(broken.iter().map(|site| {
        format!(
            "Nothing is proposed for {}: its GPU stack is {}\n",
            site.label(),
            site.machine.stack
        )
    }));
    notes += &remarks(&triage.left);
    if notes.is_empty() && changes.is_empty() {
        notes += "No failure in these records needs a new entry.\n";
    }
    output::print(&notes)?;
    Ok(if changes.is_empty() && !broken.is_empty() {
        Exit::BrokenOrUndecided
    } else if triage.left.keys().any(Left::stays_red) {
        Exit::DoesNotHold
    } else {
        Exit::Fine
    })
}

/// Records name every test. Only a manifest tells an rstest case from a name like one, or shows
/// that a test which failed on an unprobed machine needs no GPU. A missing driver calls for neither.
fn needs_manifests(site: &Site) -> bool {
    let tests = site.runs.iter().flat_map(|run| run.tests());
    let mut results = tests.flat_map(|(.., test)| &test.results);
    results.any(|result| match (result.judgement.verdict, &result.judgement.outcome) {
        (Verdict::Fail, Outcome::Failed(_, message)) => {
            let may_be_a_case = Test::named(&result.test).function.is_some();
            (may_be_a_case || site.machine.stack == Stack::Unprobed)
                && cause::missing(message).is_none()
        }
        _ => false,
    })
}

fn draft(
    binary: &BinaryId,
    kind: &Kind,
    proposal: &Proposal<'_>,
    known: &Known,
    request: &Request,
) -> Draft {
    let is_requirement = kind.table == Table::Require;
    let tests = patterns::naming(&proposal.tests, &known.binaries[binary], is_requirement);
    let draft = Draft::new(kind.table, tests).text("binary", Some(Wildcard::exactly(&binary.0)));
    // An xfail that gives no outcome expects `fail`, and a flaky that gives none takes any.
    let outcome = kind.outcome.filter(|o| *o != Failure::Fail || kind.table == Table::Flaky);
    match is_requirement {
        true => draft.text("requires", kind.condition.as_ref()),
        false => draft
            .text("when", kind.condition.as_ref())
            .text("bug", request.bug.as_ref())
            .text("matches", kind.matches.as_ref())
            .text("outcome", outcome.map(Failure::word)),
    }
    .text("reason", request.reason.as_ref())
}

fn why(kind: &Kind, proposal: &Proposal<'_>, sites: &[Site]) -> String {
    let on = |indices: &BTreeSet<usize>| some(indices.iter().map(|&at| sites[at].label()), 4);
    let (tests, failed) = (count(proposal.tests.len(), "test"), on(&proposal.failed_on));
    match kind.table {
        Table::Require => format!("{tests} lacked a driver or a library on {failed}"),
        Table::Flaky => format!("{tests} both failed and passed on {failed}"),
        _ if proposal.passed_on.is_empty() => format!("{tests} failed on {failed}"),
        _ => format!("{tests} failed on {failed}, and passed on {}", on(&proposal.passed_on)),
    }
}

fn remarks(left: &BTreeMap<Left, BTreeSet<&str>>) -> String {
    let line = |(why, tests): (&Left, &BTreeSet<&str>)| {
        format!("{} ({}): {why}.\n", count(tests.len(), "test"), some(tests, 3))
    };
    left.iter().map(line).collect()
}
