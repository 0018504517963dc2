//! The report as JSON.

use std::collections::BTreeMap;
use std::io;

use gpugate_capabilities::FormatVersion;
use gpugate_rules::BinaryId;
use serde::Serialize;

use super::Report;
use super::cell::{Detail, Status};
use super::column::Column;
use super::merge::Light;
use crate::output::{self, Streamed};

#[derive(Serialize)]
struct Whole<'a, T> {
    format: FormatVersion,
    verdict: Light,
    counts: BTreeMap<Status, usize>,
    problems: Vec<String>,
    caveats: Vec<String>,
    machines: &'a [Column],
    tests: T,
}

#[derive(Serialize)]
struct Test<'a> {
    binary: &'a BinaryId,
    test: &'a str,
    ran_nowhere: bool,
    results: Vec<OnMachine<'a>>,
}

#[derive(Serialize)]
struct OnMachine<'a> {
    machine: &'a str,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f32>,
    #[serde(flatten)]
    detail: &'a Detail,
}

pub fn print(report: &Report) -> io::Result<()> {
    let nowhere = report.ran_nowhere();
    let test = |row: usize| {
        let cells = report.row(row).zip(&report.columns);
        let results =
            cells.filter(|(cell, _)| cell.status != Status::Absent).map(|(cell, column)| {
                OnMachine {
                    machine: &column.name,
                    status: cell.status,
                    seconds: cell.status.ran().then_some(cell.seconds),
                    detail: report.detail(cell),
                }
            });
        let (binary, test) = &report.tests[row];
        Test {
            binary,
            test,
            ran_nowhere: nowhere.binary_search(&row).is_ok(),
            results: results.collect(),
        }
    };
    output::json(&Whole {
        format: FormatVersion,
        verdict: report.light(),
        counts: report.counts(),
        problems: report.all_problems().collect(),
        caveats: report.all_caveats().collect(),
        machines: &report.columns,
        tests: Streamed(|| (0..report.tests.len()).map(test)),
    })
}
