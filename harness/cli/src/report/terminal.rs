//! The summary that a run or a report ends with.

use std::io::{self, Write};

use super::cell::TestStatus;
use super::grouping::{self, CauseGroup};
use super::model::{OverallStatus, Report, TestRow};
use super::tally::{tally, totals};
use super::topics::topics;
use crate::output::{self, BAD, BOLD, DIM, GOOD, WARN, plain, plain_line};
use crate::words;

const MOST_GROUPS: usize = 20;
const MOST_TESTS: usize = 10;
const MOST_UNRUN_TESTS: usize = 3;
const LONGEST_LINE: usize = 600;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LongLists {
    Shorten,
    ShowAll,
}

pub fn write(out: &mut impl Write, report: &Report, lists: LongLists) -> io::Result<()> {
    let most = |limit| if lists == LongLists::ShowAll { usize::MAX } else { limit };
    for topic in topics(report) {
        writeln!(out, "{WARN}{}{WARN:#}", topic.title)?;
        for item in topic.items.iter().take(most(MOST_GROUPS)) {
            writeln!(out, "  {}", line(&item.text))?;
            write_tests(out, &item.tests, most(MOST_TESTS))?;
            item.advice.iter().try_for_each(|advice| writeln!(out, "    {}", line(advice)))?;
        }
        writeln!(out, "{}", rest("  ", topic.items.len(), most(MOST_GROUPS), "line"))?;
    }
    for section in grouping::sections(report) {
        let style = if section.status.is_red() { BAD } else { WARN };
        writeln!(out, "{style}{}{style:#}", section.title)?;
        let tests = match section.status {
            TestStatus::Skip | TestStatus::Refused | TestStatus::MachineFailure => MOST_UNRUN_TESTS,
            _ => MOST_TESTS,
        };
        for group in section.groups.iter().take(most(MOST_GROUPS)) {
            writeln!(out, "  {}", heading(group, report))?;
            write_group(out, group, most(tests))?;
        }
        write!(out, "{}", rest("  ", section.groups.len(), most(MOST_GROUPS), "cause"))?;
        section.advice.iter().try_for_each(|advice| writeln!(out, "  {advice}"))?;
        writeln!(out)?;
    }
    if report.columns.len() > 1 {
        let nowhere = report.ran_nowhere();
        if !nowhere.is_empty() {
            writeln!(out, "{WARN}Ran nowhere{WARN:#}")?;
            write_tests(out, &nowhere, most(MOST_TESTS))?;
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
        writeln!(out, "{BAD}problem{BAD:#}: {}", plain(&problem).replace('\n', "\n  "))?;
    }
    let status = report.overall_status();
    let style = match status {
        OverallStatus::Red => BAD,
        OverallStatus::Green => GOOD,
        OverallStatus::NothingRan | OverallStatus::Unvouched => WARN,
    };
    writeln!(out, "{style}{status}{style:#}: {}", plain_line(&totals(report)))?;
    out.flush()
}

fn heading(group: &CauseGroup<'_>, report: &Report) -> String {
    let mut text = format!("{BOLD}{}{BOLD:#}:", words::count(group.tests.len(), "test"));
    text.extend(group.bug.map(|bug| format!(" [{}]", plain(&bug.to_string()))));
    text.extend((!group.cause.is_empty()).then(|| format!(" {}", line(group.cause))));
    text.extend(group.machines(report).map(|machines| format!("  on {}", plain_line(&machines))));
    text.extend(group.places().map(|places| format!("  {DIM}{}{DIM:#}", plain(&places))));
    text
}

fn write_group(out: &mut impl Write, group: &CauseGroup<'_>, most: usize) -> io::Result<()> {
    let shared = group.shared_hints();
    for test in group.tests.iter().take(most) {
        writeln!(out, "      {}", plain_line(&test.row.full_name()))?;
        for text in test.lines().filter(|text| !shared.contains(text)) {
            writeln!(out, "          {}", line(text))?;
        }
    }
    write!(out, "{}", rest("      ", group.tests.len(), most, "test"))?;
    shared.iter().try_for_each(|hint| writeln!(out, "      For each: {}", line(hint)))
}

/// A test's text as one line of bounded length.
fn line(text: &str) -> String {
    words::cut_short(plain_line(text), LONGEST_LINE)
}

fn write_tests(out: &mut impl Write, tests: &[&TestRow], most: usize) -> io::Result<()> {
    for test in tests.iter().take(most) {
        writeln!(out, "      {}", plain_line(&test.full_name()))?;
    }
    write!(out, "{}", rest("      ", tests.len(), most, "test"))
}

/// The line that stands for what is left out of a list, if anything is.
fn rest(indent: &str, all: usize, most: usize, noun: &str) -> String {
    let rest = words::count(all.saturating_sub(most), &format!("more {noun}"));
    let line = format!("{indent}{DIM}and {rest} (`gpugate report --all`){DIM:#}\n");
    if all > most { line } else { String::new() }
}
