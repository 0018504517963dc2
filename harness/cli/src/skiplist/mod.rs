//! `gpugate skiplist`: keeps the lists of known failures and requirements.

mod add;
mod check;
mod claim;
mod edit;
mod known;
mod list;
mod prune;
mod remove;
mod schema;
mod sites;
mod spots;
mod update;

use anyhow::Result;

use crate::exit::Exit;
use crate::output;
use crate::project::Project;

const EXAMPLES: &str = "\
Examples:
  gpugate skiplist update --bug OWNER/REPO#N   ExpectedFailure the failures of the last run
  gpugate skiplist prune                       Drop what now passes, or is gone
  gpugate skiplist list --bug 'nvbug 6952048'  Show what waits on a bug
  gpugate skiplist check                       Check the lists in CI";

/// Check, show and edit the skiplists
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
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
        Command::Check(args) => check::run(args, project),
        Command::List(args) => list::run(args, project),
        Command::Add(args) => add::run(args, project),
        Command::Remove(args) => remove::run(args, project),
        Command::Update(args) => update::run(args, project),
        Command::Prune(args) => prune::run(args, project),
        Command::Schema => Ok(output::json(&schema::of_a_list()).map(|()| Exit::Fine)?),
    }
}
