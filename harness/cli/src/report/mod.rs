//! `gpugate report`: merges the records of runs, shards and machines.

mod cell;
mod column;
mod grouping;
mod html;
mod json;
mod junit;
mod junit_parts;
mod links;
mod markdown;
mod merge;
mod model;
mod replacements;
mod stress;
mod tally;
mod terminal;
mod timeline;
mod topics;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use gpugate_capabilities::Size;
use gpugate_engine::{Context, RecordFile};
use links::Links;
use merge::Merger;
use model::{OverallStatus, Report};
use terminal::LongLists;

use crate::exit::Exit;
use crate::project::Project;
use crate::records::RunRecords;
use crate::{output, parallel, records};

const EXAMPLES: &str = "\
Examples:
  gpugate report --html report.html            The last run
  gpugate report records/ --expect-lanes --deny-unsealed --junit junit.xml";

/// Merge the records of runs, shards and machines, and fail if any is red or incomplete
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Record files, or folders that hold them [default: the last run]
    records: Vec<PathBuf>,
    /// Write JUnit XML, with skip reasons, bugs and machine properties
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Split the JUnit XML into FILE, FILE-2 and so on, none larger than SIZE [default: 30MB, which
    /// is GitLab's limit]
    #[arg(long, value_name = "SIZE", requires = "junit", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "30MB")]
    junit_split: Option<Size>,
    /// Write Markdown, for a GitHub job summary
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write one self-contained page, with a matrix of tests by machines
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print JSON instead of the summary
    #[arg(long)]
    json: bool,
    /// List every test in the summary, however many share a cause
    #[arg(long, conflicts_with = "json")]
    all: bool,
    /// Fail on records that `gpugate run` did not seal
    #[arg(long)]
    deny_unsealed: bool,
    /// Fail if one of these lanes left no records [default: every lane in ci/machines/]
    #[arg(long, value_name = "LANES", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    expect_lanes: Option<Vec<String>>,
}

type FileWriter = fn(&mut dyn Write, &Report, &Links) -> io::Result<()>;

pub fn run(args: Args, project: &Project) -> Result<Exit> {
    let links = Links::new(&project.workspace.config.bug_links)?;
    let formats: [(_, FileWriter); 3] =
        [(&args.junit, junit::write), (&args.markdown, markdown::write), (&args.html, html::write)];
    let files = formats.iter().filter_map(|(path, format)| Some((path.as_deref()?, format)));
    for (path, _) in files.clone() {
        ensure!(
            path.extension()
                .is_none_or(|ending| !ending.eq_ignore_ascii_case(RecordFile::EXTENSION)),
            "{} is the name of a record file: give the report a name of its own",
            path.display()
        );
    }
    let mut merger = Merger::default();
    let mut unsealed = Vec::new();
    records::for_each(&args.records, project, |run| {
        if args.deny_unsealed && run.seal.is_none() {
            unsealed.push(format!("--deny-unsealed is set, and run {} is not sealed", run.id));
        }
        merger.add(&run);
    })?;
    let mut report = merger.finish();
    report.problems.extend(unsealed);
    check_expected_lanes(&mut report, &args, project)?;
    let saved = parallel::map("Writing reports", &Vec::from_iter(files), |(path, format)| {
        match args.junit_split.filter(|_| args.junit.as_deref() == Some(path)) {
            Some(limit) => save_junit_parts(path, &report, &links, limit),
            None => save(path, |out| format(out, &report, &links)),
        }
        .context("write", path)
    });
    saved.into_iter().collect::<Result<(), _>>()?;
    let lists = if args.all { LongLists::ShowAll } else { LongLists::Shorten };
    match args.json {
        true => json::print(&report)?,
        false => terminal::write(&mut output::stdout(), &report, lists)?,
    }
    Ok(if report.overall_status() == OverallStatus::Red { Exit::DoesNotHold } else { Exit::Fine })
}

fn check_expected_lanes(report: &mut Report, args: &Args, project: &Project) -> Result<()> {
    let lanes = match &args.expect_lanes {
        None => return Ok(()),
        Some(names) if names.is_empty() => {
            project.all_lanes()?.into_iter().map(|lane| lane.name).collect()
        }
        Some(names) => names.clone(),
    };
    for lane in lanes {
        if report.columns.iter().all(|column| column.lane.as_ref() != Some(&lane)) {
            report.problems.push(format!("lane `{lane}` left no records"));
        }
    }
    Ok(())
}

fn save_junit_parts(first: &Path, report: &Report, links: &Links, limit: Size) -> io::Result<()> {
    let parts = junit_parts::split(junit::suites(report, links), limit)?;
    junit_parts::remove_stale(first, parts.len())?;
    (1..).zip(parts).try_for_each(|(number, suites)| {
        save(&junit_parts::path_of(first, number), |out| junit::write_suites(out, suites))
    })
}

fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut out = BufWriter::new(File::create(path)?);
    write(&mut out)?;
    out.flush()
}

/// Whether no test of a sealed `run` failed, and each selected one has a result.
pub fn is_green(run: &RunRecords) -> bool {
    merge::single_run(run).overall_status() != OverallStatus::Red
}

/// Writes the summary that `gpugate run` ends with, once it has sealed `run`.
pub fn summarize(out: &mut impl Write, run: &RunRecords) -> io::Result<()> {
    terminal::write(out, &merge::single_run(run), LongLists::Shorten)
}
