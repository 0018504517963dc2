//! `gpugate report`: merges the records of runs, shards and machines.

mod cell;
mod column;
mod digest;
mod merge;
mod terminal;
pub mod words;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use merge::{Merger, Report};

use crate::exit::Exit;
use crate::project::Project;
use crate::records::Run;
use crate::{output, records};

/// Merge the records of runs, shards and machines, and fail unless they are green
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Record files, or folders that hold them [default: the last run]
    records: Vec<PathBuf>,
    /// List every test in the summary, however many share a cause
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args, project: &Project) -> Result<Exit> {
    let mut merger = Merger::default();
    records::for_each(&args.records, project, |run| merger.add(&run))?;
    let report = merger.finish();
    terminal::write(&mut output::stdout(), &report, args.all)?;
    Ok(if report.is_green() { Exit::Fine } else { Exit::DoesNotHold })
}

/// Writes the summary that `gpugate run` ends with, once it has sealed `run`, and says whether
/// the run is green: no test failed, and each selected one has a result.
#[expect(dead_code, reason = "`gpugate run` is to call it")]
pub fn summarize(out: &mut impl Write, run: &Run) -> io::Result<bool> {
    let report = Report::of_run(run);
    terminal::write(out, &report, false)?;
    Ok(report.is_green())
}
