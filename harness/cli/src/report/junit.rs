//! The report as JUnit XML: a suite for each binary on each machine.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{
    NonSuccessKind, Property, TestCase, TestCaseStatus, TestRerun, TestSuite, XmlString,
};

use super::Report;
use super::cell::{Cell, Detail, Status};
use super::column::Column;
use super::links::Links;
use crate::output::{plain, plain_line};

pub fn write(out: &mut dyn Write, report: &Report, links: &Links) -> io::Result<()> {
    // Making an `XmlString` costs far more than copying one, so each text is converted once.
    let names = Vec::from_iter(report.tests.iter().map(|(_, name)| xml(&plain_line(name))));
    let mut blanks = HashMap::new();
    let mut junit = quick_junit::Report::new("gpugate");
    junit.add_test_suites(completeness(report));
    for column in &report.columns {
        let (properties, mut first) = (properties(column), 0);
        for tests in report.tests.chunk_by(|a, b| a.0 == b.0) {
            let rows = first..first + tests.len();
            first = rows.end;
            // Viewers tell cases apart by their class and name alone.
            let mut suite = TestSuite::new(xml(&plain_line(&match report.columns.len() {
                1 => tests[0].0.to_string(),
                _ => format!("{} [{}]", tests[0].0, column.name),
            })));
            suite.test_cases.reserve_exact(tests.len());
            for row in rows.filter(|&row| column.cells[row].status != Status::Absent) {
                let Cell { status, detail, seconds, .. } = column.cells[row];
                let blank = blanks.entry((status, detail));
                let blank =
                    blank.or_insert_with(|| case(status, &report.details[detail as usize], links));
                suite.add_test_case(TestCase::clone(blank));
                let added = suite.test_cases.last_mut().expect("it was just added");
                (added.name, added.classname) = (names[row].clone(), Some(suite.name.clone()));
                added.time = Duration::try_from_secs_f32(seconds).ok();
            }
            if suite.tests > 0 {
                let times = suite.test_cases.iter().filter_map(|case| case.time);
                suite.time = Some(times.fold(Duration::ZERO, Duration::saturating_add));
                suite.properties.clone_from(&properties);
                junit.add_test_suite(suite);
            }
        }
    }
    junit.serialize(out).map_err(io::Error::other)
}

/// XML cannot hold most control characters, even escaped, nor the last two of the first plane.
fn xml(text: &str) -> XmlString {
    XmlString::new(plain(text).replace('\t', "    ").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}"))
}

/// A case with no name yet. An xfail is a skip of type `xfail`, as JUnit has no word for it.
fn case(status: Status, detail: &Detail, links: &Links) -> TestCase {
    let (mut outcome, kind) = match status {
        Status::Pass | Status::SkipNotNeeded | Status::Flaky => {
            (TestCaseStatus::success(), "flaky")
        }
        Status::Absent | Status::NotRun => (TestCaseStatus::skipped(), "not run"),
        Status::Ignored => (TestCaseStatus::skipped(), "ignored"),
        Status::Skip => (TestCaseStatus::skipped(), "skip"),
        Status::Xfail => (TestCaseStatus::skipped(), "xfail"),
        Status::Missing => (TestCaseStatus::non_success(NonSuccessKind::Error), "no result"),
        Status::NeverStarted => {
            (TestCaseStatus::non_success(NonSuccessKind::Error), "never started")
        }
        Status::UnexpectedPass => {
            (TestCaseStatus::non_success(NonSuccessKind::Failure), "unexpected pass")
        }
        Status::Fail => (TestCaseStatus::non_success(NonSuccessKind::Failure), "failure"),
    };
    let bug = detail.bug.as_ref().map(|bug| format!(" [{bug}]")).unwrap_or_default();
    let headline = xml(&format!("{}{bug}", detail.headline()));
    if status == Status::Flaky {
        let mut attempt = TestRerun::new(NonSuccessKind::Failure);
        attempt.set_type(kind).set_description(xml(&detail.message));
        attempt.message = Some(headline);
        outcome.add_rerun(attempt);
    } else {
        outcome.set_type(kind).set_message(headline.as_str());
        if status.is_red() || detail.message != detail.headline() {
            outcome.set_description(xml(&detail.message));
        }
    }
    let mut case = TestCase::new("", outcome);
    let known = [
        ("bug", detail.bug.as_ref().map(ToString::to_string)),
        ("bug_url", detail.bug.as_ref().and_then(|bug| links.of(bug))),
        ("rule", detail.rule.as_ref().map(ToString::to_string)),
    ];
    case.add_properties(
        known.iter().filter_map(|(name, value)| Some(property(name, value.as_ref()?))),
    );
    case.system_out = (!detail.output.is_empty()).then(|| xml(&detail.output));
    case
}

fn property(name: &str, value: &str) -> Property {
    Property { name: xml(name), value: xml(value) }
}

fn properties(column: &Column) -> Vec<Property> {
    let sealed = column.runs.iter().all(|run| run.sealed).to_string();
    let mut all = vec![property("machine", &column.name), property("sealed", &sealed)];
    all.extend(column.lane.iter().map(|lane| property("lane", lane)));
    all.extend(column.main_facts().iter().map(|(name, value)| property(name, value)));
    all
}

/// A missing shard or a killed run must be red in a JUnit viewer too.
fn completeness(report: &Report) -> Option<TestSuite> {
    let mut suite = TestSuite::new("gpugate report");
    let problems = report
        .all_problems()
        .map(|text| (text, TestCaseStatus::non_success(NonSuccessKind::Error)));
    for (text, mut status) in
        problems.chain(report.all_caveats().map(|text| (text, TestCaseStatus::skipped())))
    {
        let text = xml(&plain_line(&text));
        status.set_message(text.as_str());
        let mut case = TestCase::new(text.as_str(), status);
        case.classname = Some(suite.name.clone());
        suite.add_test_case(case);
    }
    (suite.tests > 0).then_some(suite)
}
