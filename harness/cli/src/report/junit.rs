//! The report as JUnit XML: a suite for each binary on each machine. It is written as it is made,
//! since a fleet's whole tree would take hundreds of megabytes.

use std::io::{self, Write};

use quick_xml::escape::escape;

use super::Report;
use super::cell::{Cell, Detail, Status};
use super::column::Column;
use super::links::Links;
use crate::output::{plain, plain_line};

const FAILURE: &str = "failure";
const ERROR: &str = "error";
const SKIPPED: &str = "skipped";

pub fn write(out: &mut dyn Write, report: &Report, links: &Links) -> io::Result<()> {
    // A missing shard or a killed run must be red in a JUnit viewer too.
    let problems = report.all_problems().map(|text| (Status::Missing, text));
    let remarks =
        Vec::from_iter(problems.chain(report.all_caveats().map(|text| (Status::NotRun, text))));
    let of_remarks = || remarks.iter().map(|(status, _)| (*status, 1));
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<testsuites name="gpugate"{}>"#,
        totals(report.counts().into_iter().chain(of_remarks()))
    )?;
    if !remarks.is_empty() {
        writeln!(out, r#"  <testsuite name="gpugate report"{}>"#, totals(of_remarks()))?;
        for (status, message) in &remarks {
            write!(
                out,
                r#"    <testcase name="{}" classname="gpugate report""#,
                attribute(message)
            )?;
            finish_case(
                out,
                *status,
                &Detail { message: message.clone(), ..Detail::default() },
                links,
            )?;
        }
        writeln!(out, "  </testsuite>")?;
    }
    let names = Vec::from_iter(report.tests.iter().map(|(_, name)| attribute(name)));
    for column in &report.columns {
        let (properties, mut first) = (machine_properties(column), 0);
        for tests in report.tests.chunk_by(|a, b| a.0 == b.0) {
            let rows = (first..first + tests.len()).map(|row| (&names[row], column.cells[row]));
            let cases = Vec::from_iter(rows.filter(|(_, cell)| cell.status != Status::Absent));
            first += tests.len();
            if cases.is_empty() {
                continue;
            }
            // Viewers tell cases apart by their class and name alone.
            let suite = attribute(&match report.columns.len() {
                1 => tests[0].0.to_string(),
                _ => format!("{} [{}]", tests[0].0, column.name),
            });
            let totals = totals(cases.iter().map(|(_, cell)| (cell.status, 1)));
            let time = seconds(cases.iter().map(|(_, cell)| cell.seconds).sum());
            writeln!(
                out,
                "  <testsuite name=\"{suite}\"{totals} time=\"{time}\">\n    {properties}"
            )?;
            for (name, cell @ Cell { status, .. }) in cases {
                let time = seconds(cell.seconds);
                write!(out, r#"    <testcase name="{name}" classname="{suite}" time="{time}""#)?;
                finish_case(out, status, report.detail(cell), links)?;
            }
            writeln!(out, "  </testsuite>")?;
        }
    }
    writeln!(out, "</testsuites>")
}

/// The element that tells a status, and its type. JUnit has no word for an xfail but a skip.
fn outcome(status: Status) -> Option<(&'static str, &'static str)> {
    Some(match status {
        Status::Pass | Status::SkipNotNeeded => return None,
        Status::Flaky => ("flakyFailure", "flaky"),
        Status::Absent | Status::NotRun => (SKIPPED, "not run"),
        Status::Ignored => (SKIPPED, "ignored"),
        Status::Skip => (SKIPPED, "skip"),
        Status::Xfail => (SKIPPED, "xfail"),
        Status::Missing => (ERROR, "no result"),
        Status::NeverStarted => (ERROR, "never started"),
        Status::UnexpectedPass => (FAILURE, "unexpected pass"),
        Status::Fail => (FAILURE, "failure"),
    })
}

fn totals(counts: impl Iterator<Item = (Status, usize)>) -> String {
    let [mut tests, mut failures, mut errors, mut skipped] = [0; 4];
    for (status, count) in counts {
        tests += count;
        match outcome(status) {
            Some((FAILURE, _)) => failures += count,
            Some((ERROR, _)) => errors += count,
            Some((SKIPPED, _)) => skipped += count,
            _ => {}
        }
    }
    format!(r#" tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}""#)
}

/// Ends a `<testcase` tag, and writes all that follows it.
fn finish_case(
    out: &mut dyn Write,
    status: Status,
    detail: &Detail,
    links: &Links,
) -> io::Result<()> {
    let Some((element, kind)) = outcome(status) else { return writeln!(out, "/>") };
    let known = [
        ("bug", detail.bug.as_ref().map(ToString::to_string)),
        ("bug_url", detail.bug.as_ref().and_then(|bug| links.of(bug))),
        ("rule", detail.rule.as_ref().map(ToString::to_string)),
    ];
    let known = known.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let bug = detail.bug.as_ref().map(|bug| format!(" [{bug}]")).unwrap_or_default();
    let headline = attribute(&format!("{}{bug}", detail.headline()));
    write!(out, r#">{}<{element} type="{kind}" message="{headline}""#, properties(known))?;
    match status.is_red() || detail.message != detail.headline() {
        true => write!(out, ">{}</{element}>", text(&detail.message))?,
        false => write!(out, "/>")?,
    }
    if !detail.output.is_empty() {
        write!(out, "<system-out>{}</system-out>", text(&detail.output))?;
    }
    writeln!(out, "</testcase>")
}

fn machine_properties(column: &Column) -> String {
    let sealed = column.runs.iter().all(|run| run.sealed).to_string();
    let own = [("machine", column.name.clone()), ("sealed", sealed)].into_iter();
    let (lane, facts) = (column.lane.clone().map(|lane| ("lane", lane)), column.main_facts());
    properties(own.chain(lane).chain(facts.iter().map(|(name, value)| (&**name, value.clone()))))
}

fn properties<'a>(pairs: impl Iterator<Item = (&'a str, String)>) -> String {
    let each = String::from_iter(pairs.map(|(name, value)| {
        format!(r#"<property name="{}" value="{}"/>"#, attribute(name), attribute(&value))
    }));
    if each.is_empty() { each } else { format!("<properties>{each}</properties>") }
}

fn seconds(seconds: f32) -> String {
    let milliseconds = (seconds * 1e3).round() as u64;
    format!("{}.{:03}", milliseconds / 1000, milliseconds % 1000)
}

/// XML cannot hold most control characters, even escaped, nor the last two of the first plane.
fn text(text: &str) -> String {
    escape(plain(text)).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn attribute(value: &str) -> String {
    text(&plain_line(value))
}
