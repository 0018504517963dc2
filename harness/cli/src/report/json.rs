//! The report as JSON.

use std::collections::BTreeMap;
use std::io;

use gpugate_capabilities::{FormatVersion, Size};
use gpugate_rules::{Activity, BinaryId};
use serde::Serialize;

use super::cell::{Detail, TestStatus};
use super::column::Column;
use super::model::{OverallStatus, Report, TestRow};
use crate::output;

#[derive(Serialize)]
struct ReportJson<'a> {
    format: FormatVersion,
    verdict: OverallStatus,
    counts: BTreeMap<TestStatus, usize>,
    problems: Vec<String>,
    caveats: Vec<String>,
    machines: &'a [Column],
    tests: Vec<TestResultsJson<'a>>,
}

#[derive(Serialize)]
struct TestResultsJson<'a> {
    binary: &'a BinaryId,
    test: &'a str,
    ran_nowhere: bool,
    results: Vec<ResultJson<'a>>,
}

#[derive(Serialize)]
struct ResultJson<'a> {
    machine: &'a str,
    status: TestStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f32>,
    /// In bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    peak_memory: Option<Size>,
    #[serde(skip_serializing_if = "Option::is_none")]
    activity: Option<&'a Activity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    copies: Option<u32>,
    #[serde(flatten)]
    detail: &'a Detail,
}

pub fn print<'a>(report: &'a Report) -> io::Result<()> {
    let test = |row: &'a TestRow| {
        let cells = row.cells.iter().zip(&report.columns);
        let cells = cells.filter(|(cell, _)| cell.status != TestStatus::Absent);
        let results = Vec::from_iter(cells.map(|(cell, column)| ResultJson {
            machine: &column.name,
            status: cell.status,
            seconds: cell.status.ran().then_some(cell.seconds),
            peak_memory: cell.measured.peak_memory,
            activity: cell.measured.activity.as_ref(),
            copies: cell.measured.copies,
            detail: &cell.detail,
        }));
        let ran_nowhere = row.ran_nowhere();
        TestResultsJson { binary: &row.binary, test: &row.name, ran_nowhere, results }
    };
    output::json(&ReportJson {
        format: FormatVersion,
        verdict: report.overall_status(),
        counts: report.counts(),
        problems: report.all_problems().collect(),
        caveats: report.all_caveats().collect(),
        machines: &report.columns,
        tests: report.tests.iter().map(test).collect(),
    })
}
