//! `gpugate probe`: shows this machine, saves it, compares it or gates a shell step.

mod check;
mod devices;
mod diff;
mod overview;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use gpugate_capabilities::probe::Probe;
use gpugate_capabilities::{Fact, Machine, Reading, Stack, catalogue};
use gpugate_engine::prober;
use gpugate_engine::read_machine_file;

use crate::exit::Exit;
use crate::output;
use crate::project::Project;

const EXAMPLES: &str = "\
Examples:
  gpugate probe
  gpugate probe --check 'gpu.sm >= 9.0' && ./hopper-only.sh
  gpugate probe --diff ci/machines/h100.json";

/// Show what this machine can do, and what is wrong with it
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print the machine as JSON, as ci/machines/ holds it
    #[arg(long)]
    json: bool,
    /// Exit 0 if some device meets the condition, 1 if none does, and 3 if that cannot be decided
    #[arg(long, value_name = "COND", conflicts_with = "diff")]
    check: Option<String>,
    /// Show what differs from a saved machine, and exit 1 if anything does
    #[arg(long, value_name = "FILE")]
    diff: Option<PathBuf>,
}

pub fn run(args: Args, project: &Project) -> Result<Exit> {
    let timeout = project.settings.probe_timeout;
    if let Some(condition) = &args.check {
        return check::run(condition, args.json, project);
    }
    if let Some(file) = &args.diff {
        let saved = read_machine_file(file, &project.workspace.root)?.machine;
        return diff::run(&saved, args.json, timeout);
    }
    let probe = whole_catalogue(timeout);
    match args.json {
        true => output::json(&probe.machine)?,
        false => output::print(&overview::render(&probe))?,
    }
    Ok(unless_broken(&probe.machine, Exit::Fine))
}

/// Reads every fact that takes no argument.
pub fn whole_catalogue(timeout: Duration) -> Probe {
    let mut probe = prober(timeout).run();
    prober(timeout).read_facts(&mut probe, &Vec::from_iter(catalogue::all().filter_map(Fact::of)));
    probe
}

/// A broken stack outranks any other answer.
pub fn unless_broken(machine: &Machine, exit: Exit) -> Exit {
    if machine.stack.is_broken() { Exit::BrokenOrUndecided } else { exit }
}

/// The line that ends other output when the stack is broken.
pub fn broken_notice(machine: &Machine) -> String {
    match &machine.stack {
        stack @ Stack::Broken { .. } => format!("The GPU stack is {stack}\n"),
        _ => String::new(),
    }
}

/// A reading, short enough for a table.
pub fn cell(reading: &Reading) -> String {
    match reading {
        Reading::Value(value) => value.to_string(),
        Reading::NotApplicable(_) => "n/a".to_owned(),
        Reading::Unreadable(_) => "unreadable".to_owned(),
    }
}
