//! The summary that a run or a report ends with.

use std::io::{self, Write};

use super::Report;
use super::cell::Status;
use super::digest::{self, Group};
use super::merge::Light;
use super::tally::{tally, totals};
use crate::output::{self, BAD, BOLD, DIM, GOOD, WARN, plain, plain_line};
use crate::words;

const MOST_GROUPS: usize = 20;
const MOST_TESTS: usize = 10;
const MOST_SKIPPED_TESTS: usize = 3;

/// Writes the summary. Unless it is `whole`, long lists are cut short.
pub fn write(out: &mut impl Write, report: &Report, whole: bool) -> io::Result<()> {
    let most = |limit| if whole { usize::MAX } else { limit };
    for section in digest::sections(report) {
        let style = if section.status.is_red() { BAD } else { WARN };
        writeln!(out, "{style}{}{style:#}", section.title)?;
        let tests = if section.status == Status::Skip { MOST_SKIPPED_TESTS } else { MOST_TESTS };
        for group in section.groups.iter().take(most(MOST_GROUPS)) {
            writeln!(out, "  {}", heading(group, report))?;
            write_tests(out, report, &group.rows, most(tests))?;
        }
        write_rest(out, "  ", section.groups.len(), most(MOST_GROUPS), "cause")?;
        section.advice.iter().try_for_each(|advice| writeln!(out, "  {advice}"))?;
        writeln!(out)?;
    }
    if report.columns.len() > 1 {
        let nowhere = report.ran_nowhere();
        if !nowhere.is_empty() {
            writeln!(out, "{WARN}Ran nowhere{WARN:#}")?;
            write_tests(out, report, &nowhere, most(MOST_TESTS))?;
            writeln!(out)?;
        }
        let rows = report.columns.iter().map(|column| {
            vec![column.name.clone(), column.runs.len().to_string(), tally(&column.counts)]
        });
        writeln!(out, "{}", output::table(&["Machine", "Runs", "Tests"], rows))?;
    }
    for caveat in report.all_caveats() {
        writeln!(out, "{WARN}note{WARN:#}: {}", plain(&caveat))?;
    }
    for problem in report.all_problems() {
        writeln!(out, "{BAD}problem{BAD:#}: {}", plain(&problem))?;
    }
    let verdict = report.light();
    let style = match verdict {
        Light::Red => BAD,
        Light::Green => GOOD,
        Light::NothingRan | Light::Unvouched => WARN,
    };
    writeln!(out, "{style}{verdict}{style:#}: {}", plain_line(&totals(report)))?;
    out.flush()
}

fn heading(group: &Group<'_>, report: &Report) -> String {
    let mut text = format!("{BOLD}{}{BOLD:#}:", words::count(group.rows.len(), "test"));
    text.extend(group.bug.map(|bug| format!(" [{}]", plain(&bug.to_string()))));
    text.extend((!group.cause.is_empty()).then(|| format!(" {}", plain(group.cause))));
    text.extend(group.machines(report).map(|machines| format!("  on {}", plain_line(&machines))));
    text.extend(
        (!group.rules.is_empty()).then(|| format!("  {DIM}{}{DIM:#}", plain(&group.places()))),
    );
    text
}

fn write_tests(
    out: &mut impl Write,
    report: &Report,
    rows: &[usize],
    most: usize,
) -> io::Result<()> {
    for &row in rows.iter().take(most) {
        writeln!(out, "      {}", plain_line(&report.test_name(row)))?;
    }
    write_rest(out, "      ", rows.len(), most, "test")
}

fn write_rest(
    out: &mut impl Write,
    indent: &str,
    all: usize,
    most: usize,
    noun: &str,
) -> io::Result<()> {
    if all <= most {
        return Ok(());
    }
    let rest = words::count(all - most, &format!("more {noun}"));
    writeln!(out, "{indent}{DIM}and {rest} (`gpugate report --all`){DIM:#}")
}
