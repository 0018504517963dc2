//! The `gpugate` command.

mod arguments;
mod exit;
mod facts;
mod failure;
mod init;
mod inventory;
mod lane;
mod machine_diff;
mod output;
mod parallel;
mod plan;
mod probe;
mod process;
mod project;
mod records;
mod report;
mod run;
mod skiplist;
mod user_file;
mod words;
mod wrap;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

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
    Run(run::RunArgs),
    Probe(probe::Args),
    Facts(facts::Args),
    Plan(plan::PlanArgs),
    Report(report::Args),
    Skiplist(skiplist::Args),
    Init(init::InitArgs),
    Wrap(wrap::WrapArgs),
    /// Print a script that completes gpugate's arguments in a shell
    #[command(after_help = "Example:\n  source <(gpugate completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    gpugate_engine::serve_if_asked();
    let words = Vec::from_iter(std::env::args_os().skip(1));
    if let Some(code) = inventory::doctests::serve_if_asked(&words) {
        return code;
    }
    // `wrap` starts once for each test, and so skips the parser when it can.
    let cli = match &words[..] {
        [name, first, ..] if name == "wrap" && !first.as_encoded_bytes().starts_with(b"-") => {
            let command = Command::Wrap(wrap::WrapArgs { words: words[1..].into() });
            Cli { manifest_path: None, command }
        }
        _ => Cli::parse(),
    };
    exit::code(run(cli))
}

fn run(cli: Cli) -> anyhow::Result<Exit> {
    if !matches!(cli.command, Command::Wrap(_)) {
        gpugate_engine::logging::install_for(None)?;
    }
    let project = || Project::find(cli.manifest_path.as_deref());
    match cli.command {
        Command::Run(args) => run::run(args, cli.manifest_path.as_deref()),
        Command::Init(args) => init::run(args, &project()?),
        Command::Wrap(args) => wrap::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "gpugate", &mut script);
            output::print(&String::from_utf8(script)?)?;
            Ok(Exit::Fine)
        }
        Command::Probe(args) => probe::run(args, &project()?),
        Command::Facts(args) => facts::run(args, &project()?),
        Command::Plan(args) => plan::run(args, &project()?),
        Command::Report(args) => report::run(args, &project()?),
        Command::Skiplist(args) => skiplist::run(args, &project()?),
    }
}
