//! The `gpugate` command.

mod exit;
mod facts;
#[allow(dead_code, unused_imports, reason = "no command lists tests yet")]
mod inventory;
mod likeness;
mod output;
mod parallel;
mod plan;
mod probe;
mod project;
mod records;
mod report;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::exit::Exit;
use crate::project::Project;

/// A hardware-aware test harness and capability gate for NVIDIA GPUs.
#[derive(Debug, Parser)]
#[command(name = "gpugate", version, after_long_help = exit::HELP)]
struct Cli {
    /// The Cargo.toml of the package or workspace [default: found from the current folder]
    #[arg(long, global = true, value_name = "PATH")]
    manifest_path: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Probe(probe::Args),
    Facts(facts::Args),
    Plan(plan::Args),
    Report(report::Args),
}

fn main() -> ExitCode {
    gpugate_capabilities::probe::serve_if_asked();
    exit::code(run(Cli::parse()))
}

fn run(cli: Cli) -> anyhow::Result<Exit> {
    gpugate_exec::logging::install()?;
    let project = || Project::find(cli.manifest_path.as_deref());
    match cli.command {
        Command::Probe(args) => probe::run(args, &project()?),
        Command::Facts(args) => facts::run(args, &project()?),
        Command::Plan(args) => plan::run(args, &project()?),
        Command::Report(args) => report::run(args, &project()?),
    }
}
