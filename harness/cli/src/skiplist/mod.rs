//! `gpugate skiplist`: keeps the lists of known failures and requirements.

mod add;
mod check;
mod edit;
mod known;
mod list;
mod machine_runs;
mod prune;
mod remove;
mod rules;
mod schema;
mod update;
mod when_finder;

use anyhow::Result;

use crate::exit::Exit;
use crate::output;
use crate::project::Project;

const EXAMPLES: &str = "\
Examples:
  gpugate skiplist update --bug OWNER/REPO#N   Excuse the failures of the last run
  gpugate skiplist prune                       Drop what now passes, or is gone
  gpugate skiplist list --bug 'nvbug 6952048'  Show what waits on a bug
  gpugate skiplist check                       Check the lists in CI";

/// Check, show and edit the skiplists
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: SkiplistCommand,
}

#[derive(Debug, clap::Subcommand)]
enum SkiplistCommand {
    Check(check::Args),
    List(list::Args),
    Add(add::Args),
    Remove(remove::Args),
    Update(update::Args),
    Prune(prune::Args),
    /// Print the JSON Schema of a list, for editors
    Schema,
}

pub fn run(args: Args, project: &Project) -> Result<Exit> {
    match args.command {
        SkiplistCommand::Check(args) => check::run(args, project),
        SkiplistCommand::List(args) => list::run(args, project),
        SkiplistCommand::Add(args) => add::run(args, project),
        SkiplistCommand::Remove(args) => remove::run(args, project),
        SkiplistCommand::Update(args) => update::run(args, project),
        SkiplistCommand::Prune(args) => prune::run(args, project),
        SkiplistCommand::Schema => Ok(output::json(&schema::of_a_list()).map(|()| Exit::Fine)?),
    }
}
