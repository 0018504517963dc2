//! `gpugate probe`: shows this machine, saves it, compares it or gates a shell step.

mod check;
mod common;
mod deep;
mod devices;
mod diff;
mod overview;

use std::path::PathBuf;

use anyhow::Result;
pub use common::{broken_notice, cell, unless_broken, whole_catalogue, whole_catalogue_by};
use gpugate_engine::read_machine_file;

use crate::exit::Exit;
use crate::output;
use crate::project::Project;

const EXAMPLES: &str = "\
Examples:
  gpugate probe
  gpugate probe --deep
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
    /// Also make a context and run a small kernel on each device, and exit 3 if one fails
    #[arg(long, conflicts_with_all = ["check", "diff", "json"])]
    deep: bool,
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
    let exit = if args.deep { deep::run(&probe, timeout)? } else { Exit::Fine };
    Ok(unless_broken(&probe.machine, exit))
}
