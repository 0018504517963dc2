//! `gpugate plan`: what would run, here or on saved machines, and why.

mod assumed;
mod coverage;
mod here;
mod json;
pub mod machines;
mod matrix;
mod reasoning;
mod show;
mod unplanned;

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Result, anyhow, ensure};
use coverage::Coverage;
use gpugate_capabilities::probe::build_of;
use gpugate_capabilities::{Stack, Wildcard};
use gpugate_engine::{Error, is_unlisted, lists};
use gpugate_rules::{Guards, Manifest, Planned};
use json::RuleSteps;
use machines::{MachineChoice, PlanMachine};
use matrix::{Matrix, TestWithRules};
use unplanned::UnplannedTests;

use crate::exit::Exit;
use crate::inventory::{CargoSelection, dropped};
use crate::lane::{self, BuiltSuite};
use crate::output;
use crate::project::Project;

const EXAMPLES: &str = "\
Examples:
  gpugate plan                                 What a run here would do
  gpugate plan --machine t4 --machine orin     A matrix, of lanes or built-in machines
  gpugate plan --lanes managed::               Why these tests run or not, on every lane
  gpugate plan --deny-uncovered                Fail on tests that no lane would run
  gpugate plan --update-lane h100 -F cuda      After tests were deleted or renamed";

/// Show what would run, here or on saved machines, and why. Needs no GPU
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct PlanArgs {
    /// Show the whole reasoning for tests whose names hold this text; `*` matches anything
    filter: Option<String>,
    /// A lane, a built-in machine, a machine file, a folder of them, or `here` [default: here]
    #[arg(long, value_name = "NAME_OR_FILE")]
    machine: Vec<String>,
    /// Add every lane in ci/machines/
    #[arg(long)]
    lanes: bool,
    /// Fail on tests that none of the machines would run [default machines: every lane]
    #[arg(long)]
    deny_uncovered: bool,
    /// Replace this lane's list of tests by this build's, and keep its machine
    #[arg(long, value_name = "NAME", conflicts_with_all = [
        "filter", "machine", "lanes", "deny_uncovered", "json", "lib", "test",
    ])]
    update_lane: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: CargoSelection,
}

pub fn run(args: PlanArgs, project: &Project) -> Result<Exit> {
    let all_lanes = args.lanes || args.deny_uncovered && args.machine.is_empty();
    let lanes = if all_lanes { project.all_lanes()? } else { Vec::new() };
    let chosen = machines::choose(&args.machine, lanes, &project.workspace)?;
    let updated = args.update_lane.iter().map(|name| project.workspace.lane(name));
    let updated = updated.collect::<Result<Vec<_>, _>>()?;
    let skiplist = lists::load(&project.workspace)?;
    let build = args.selection.build(project)?;
    let dropped = dropped::complaints(project, &build);
    dropped.iter().for_each(|complaint| output::error(&anyhow!("{complaint}")));
    let mut built = BuiltSuite::new(project, &args.selection, &build);
    let (mut binaries, mut manifests) = (Vec::new(), Vec::<Manifest>::new());
    for (binary, manifest) in build.binaries.iter().zip(build.manifests()?) {
        if manifest.as_ref().is_none_or(is_unlisted) {
            output::note(&format!("{} does not list its tests here", binary.target.id()));
            built.leave_out(&binary.target.id());
        }
        binaries.extend(manifest.is_some().then_some(binary));
        manifests.extend(manifest);
    }

    let names = &project.workspace.config.conditions;
    let filter = args.filter.as_ref().map(|text| Wildcard::new(&format!("*{text}*")));
    let (mut tests, mut wanted, mut needed) = (Vec::new(), Vec::new(), BTreeSet::new());
    for (binary_index, (binary, manifest)) in binaries.into_iter().zip(&manifests).enumerate() {
        let rules =
            Vec::from_iter(manifest.tests.iter().map(|t| skiplist.rules(&manifest.binary, t)));
        needed.extend(manifest.needed_facts(&rules, None, names).map_err(Error::Input)?);
        let before = tests.len();
        let all = manifest.tests.iter().zip(rules);
        let all = all.filter(|(test, _)| filter.as_ref().is_none_or(|f| f.matches(&test.name)));
        for (definition, rules) in all {
            tests.push(TestWithRules { manifest, binary_index, definition, rules });
        }
        tests[before..].sort_by_key(|it| &it.definition.name);
        wanted.push((tests.len() > before).then_some((binary, manifest.harness)));
    }
    ensure!(
        !tests.is_empty(),
        "there is no test{} in the selected binaries: are the right packages and features chosen?",
        args.filter.as_ref().map(|text| format!(" with `{text}` in its name")).unwrap_or_default()
    );
    let listed = tests.iter().filter(|test| !is_unlisted(test.manifest));
    listed.for_each(|test| built.add(&test.manifest.binary, &test.definition.name));
    if !updated.is_empty() {
        ensure!(dropped.is_empty(), "no lane was updated, since this build drops tests");
        for test in tests.iter().filter(|it| it.definition.ignored_under(&it.rules).is_some()) {
            built.add_ignored(&test.manifest.binary, &test.definition.name);
        }
        output::print(&lane::update_tests(updated, &built, project)?)?;
        return Ok(Exit::Fine);
    }

    let machine = |choice| match choice {
        MachineChoice::BuiltIn(mut lane) => {
            let profile = build_of(&build.binaries[0].program(), &project.workspace.root);
            let assumed = assumed::equip(&mut lane.machine, &needed, &profile);
            Ok(PlanMachine::BuiltIn(*lane, assumed))
        }
        MachineChoice::Saved(lane) => Ok(PlanMachine::Saved(*lane)),
        MachineChoice::Here => here::read(project, &build, &wanted).map(PlanMachine::Here),
    };
    let machines = chosen.into_iter().map(machine).collect::<Result<Vec<_>>>()?;
    let matrix = Matrix::new(tests, machines, names, &built);
    let is_whole = filter.is_none() && !args.selection.lib && args.selection.test.is_empty();
    let lanes = matrix.machines.iter().filter_map(|machine| match machine {
        PlanMachine::Saved(lane) if args.deny_uncovered && is_whole => Some(lane),
        _ => None,
    });
    let unplanned = UnplannedTests::find(lanes, &built);

    if args.json {
        let steps = if filter.is_some() { RuleSteps::Include } else { RuleSteps::Omit };
        json::print(&matrix, &unplanned, steps)?;
    } else {
        let out = &mut output::stdout();
        match (&filter, matrix.machines.len()) {
            (Some(_), _) => reasoning::write(out, &matrix)?,
            _ if args.deny_uncovered => {}
            (None, 1) => show::list(out, &matrix)?,
            (None, _) => show::grid(out, &matrix)?,
        }
        show::totals(out, &matrix)?;
        if args.deny_uncovered || matrix.machines.len() > 1 {
            let style = if args.deny_uncovered { output::BAD } else { output::WARN };
            show::coverage(out, &matrix, style)?;
        }
        show::unplanned(out, &unplanned)?;
        out.flush()?;
    }
    let is_covered = Coverage::Uncovered.rows(&matrix).is_empty() && unplanned.problems.is_empty();
    Ok(match args.deny_uncovered && !is_covered || !dropped.is_empty() {
        true => Exit::DoesNotHold,
        false => exit_here(&matrix),
    })
}

/// If a run on this machine would fail before any body starts, the plan for it fails too.
fn exit_here(matrix: &Matrix<'_>) -> Exit {
    for (machine, plans) in matrix.machines.iter().zip(&matrix.plans) {
        let PlanMachine::Here(here) = machine else { continue };
        let is_broken = here.machines.iter().any(|m| m.stack.is_broken());
        if is_broken || plans.iter().any(|plan| matches!(plan, Planned::Undecided(_))) {
            return Exit::BrokenOrUndecided;
        }
        if plans.iter().any(|plan| matches!(plan, Planned::Refuse(_))) {
            return Exit::DoesNotHold;
        }
        let guards = Guards { expect: None, lane: here.lane.as_ref() };
        let mut probed = here.machines.iter().filter(|it| it.stack != Stack::Unprobed);
        if let Some(missing) = probed.find_map(|machine| guards.missing_gpu(machine)) {
            output::error(&anyhow!(missing));
            return Exit::DoesNotHold;
        }
    }
    Exit::Fine
}
