//! The report as JUnit XML, with a suite for each binary on each machine.

use std::io::{self, Write};
use std::time::Duration;

use gpugate_rules::{Activity, Measurements};
use quick_junit::{
    NonSuccessKind, Property, TestCase, TestCaseStatus, TestRerun, TestSuite, XmlString,
};
use rayon::prelude::*;

use super::cell::{Detail, TestStatus};
use super::column::Column;
use super::links::Links;
use super::model::Report;
use crate::output::{plain, plain_line};
use crate::words::cut_short;

const LONGEST_HEADLINE: usize = 1000;

pub fn write(out: &mut dyn Write, report: &Report, links: &Links) -> io::Result<()> {
    write_suites(out, suites(report, links))
}

pub fn write_suites(out: &mut dyn Write, suites: Vec<TestSuite>) -> io::Result<()> {
    let mut junit = quick_junit::Report::new("gpugate");
    junit.add_test_suites(suites).serialize(out).map_err(io::Error::other)
}

pub fn suites(report: &Report, links: &Links) -> Vec<TestSuite> {
    // A missing shard or a killed run must be red in a JUnit viewer too.
    let problems = report.all_problems().map(|text| (TestStatus::Missing, text));
    let mut remarks = TestSuite::new("gpugate report");
    for (status, text) in problems.chain(report.all_caveats().map(|t| (TestStatus::NotRun, t))) {
        let detail = Detail::saying(&text);
        remarks.add_test_case(case(&remarks, attribute(detail.headline()), status, &detail, links));
    }
    let mut suites = vec![remarks];
    for tests in report.tests.chunk_by(|a, b| a.binary == b.binary) {
        let names = Vec::from_iter(tests.iter().map(|test| attribute(&test.name)));
        suites.par_extend(report.columns.par_iter().enumerate().map(|(index, column)| {
            // Viewers tell cases apart by class and name alone, so the class names the machine.
            let mut suite = TestSuite::new(attribute(&match report.columns.len() {
                1 => tests[0].binary.to_string(),
                _ => format!("{} [{}]", tests[0].binary, column.name),
            }));
            add_machine_properties(&mut suite, column);
            let cells = tests.iter().map(|test| &test.cells[index]).zip(&names);
            for (cell, name) in cells.filter(|(cell, _)| cell.status != TestStatus::Absent) {
                let mut case = case(&suite, name.clone(), cell.status, &cell.detail, links);
                case.set_time(Duration::try_from_secs_f32(cell.seconds).unwrap_or_default());
                case.add_properties(measurements(&cell.measured));
                add_case(&mut suite, case);
            }
            suite
        }));
    }
    suites.retain(|suite| suite.tests > 0);
    suites
}

/// Adds `case` to the suite, and its time to the suite's.
pub fn add_case(suite: &mut TestSuite, case: TestCase) {
    suite.set_time(suite.time.unwrap_or_default().saturating_add(case.time.unwrap_or_default()));
    suite.add_test_case(case);
}

/// What was not measured has no property.
fn measurements(measured: &Measurements) -> Vec<Property> {
    let number = |name, value: u64| property(name, &value.to_string());
    let mut all = Vec::from_iter(measured.peak_memory.map(|it| number("peak_memory_bytes", it.0)));
    all.extend(measured.copies.map(|copies| number("copies", copies.into())));
    match &measured.activity {
        Some(Activity::Measured { launches, copies, peak_memory }) => all.extend([
            number("activity.launches", *launches),
            number("activity.copies", *copies),
            number("activity.peak_memory_bytes", peak_memory.0),
        ]),
        Some(Activity::Unwatched(why)) => all.push(property("activity.unwatched", why)),
        None => {}
    }
    all
}

fn case(
    suite: &TestSuite,
    name: XmlString,
    status: TestStatus,
    detail: &Detail,
    links: &Links,
) -> TestCase {
    let mut case = TestCase::new(name, TestCaseStatus::success());
    case.classname = Some(suite.name.clone());
    let failure = || TestCaseStatus::non_success(NonSuccessKind::Failure);
    let error = || TestCaseStatus::non_success(NonSuccessKind::Error);
    let (element, kind) = match status {
        TestStatus::Pass | TestStatus::SkipNotNeeded => return case,
        TestStatus::Flaky => (TestCaseStatus::success(), "flaky"),
        TestStatus::Absent | TestStatus::NotRun => (TestCaseStatus::skipped(), "not run"),
        TestStatus::Ignored => (TestCaseStatus::skipped(), "ignored"),
        TestStatus::Skip => (TestCaseStatus::skipped(), "skip"),
        // JUnit has no element for an expected failure.
        TestStatus::Xfail => (TestCaseStatus::skipped(), "xfail"),
        TestStatus::Missing => (error(), "no result"),
        TestStatus::MachineFailure => (error(), "machine failure"),
        TestStatus::Refused => (error(), "refused"),
        TestStatus::NeverStarted => (error(), "never started"),
        TestStatus::UnexpectedPass => (failure(), "unexpected pass"),
        TestStatus::Fail => (failure(), "failure"),
    };
    case.status = element;
    let (ty, message, description) = match &mut case.status {
        TestCaseStatus::NonSuccess { ty, message, description, .. }
        | TestCaseStatus::Skipped { ty, message, description } => (ty, message, description),
        TestCaseStatus::Success { flaky_runs } => {
            let attempt = flaky_runs.push_mut(TestRerun::new(NonSuccessKind::Failure));
            (&mut attempt.ty, &mut attempt.message, &mut attempt.description)
        }
    };
    let bug = detail.bug.as_ref().map(|bug| format!(" [{bug}]")).unwrap_or_default();
    *ty = Some(kind.into());
    let headline = cut_short(detail.headline().to_owned(), LONGEST_HEADLINE);
    *message = Some(attribute(&format!("{headline}{bug}")));
    *description = (status.is_red() || detail.message != headline).then(|| text(&detail.message));
    case.system_out = (!detail.output.is_empty()).then(|| text(&detail.output));
    let properties = [
        ("bug", detail.bug.as_ref().map(ToString::to_string)),
        ("bug_url", detail.bug.as_ref().and_then(|bug| links.of(bug))),
        ("rule", detail.rule.as_ref().map(ToString::to_string)),
    ];
    case.add_properties(
        properties.iter().filter_map(|(name, it)| Some(property(name, it.as_ref()?))),
    );
    case
}

fn add_machine_properties(suite: &mut TestSuite, column: &Column) {
    let sealed = column.runs.iter().all(|run| run.sealed).to_string();
    suite.add_properties([property("machine", &column.name), property("sealed", &sealed)]);
    suite.add_properties(column.lane.iter().map(|lane| property("lane", lane)));
    suite.add_properties(column.main_facts().iter().map(|(name, value)| property(name, value)));
}

fn property(name: &str, value: &str) -> Property {
    Property::new(attribute(name), attribute(value))
}

/// quick-junit would drop control characters, tabs included, so they are escaped first. It would
/// keep U+FFFE and U+FFFF, which XML forbids.
fn text(text: &str) -> XmlString {
    plain(text).replace('\t', "\\t").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}").into()
}

fn attribute(value: &str) -> XmlString {
    text(&plain_line(value))
}
