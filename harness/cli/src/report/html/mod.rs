//! The report as one self-contained page. A script draws a hundred rows at a time from embedded
//! JSON, since a fleet's whole matrix is too large for a browser.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::cell::{Detail, TestStatus};
use super::column::Column;
use super::links::Links;
use super::model::{Report, TestRow};
use super::tally::{tally, totals};
use crate::output::{plain, plain_line};

/// A machine's cells, as an array for each of their fields.
#[derive(Default, Serialize)]
struct PageCells {
    status: Vec<u8>,
    /// Indices into [`PageData::details`].
    detail: Vec<usize>,
    milliseconds: Vec<u32>,
}

/// A [`Detail`], as the page shows it.
#[derive(Serialize)]
struct PageDetail {
    message: String,
    output: String,
    rule: Option<String>,
    bug: Option<String>,
    url: Option<String>,
}

#[derive(Serialize)]
struct PageData {
    summary: Json,
    tests: Vec<[String; 2]>,
    details: Vec<PageDetail>,
    machines: Vec<Json>,
    cells: Vec<PageCells>,
    nowhere: Vec<usize>,
}

pub fn write(out: &mut dyn Write, report: &Report, links: &Links) -> io::Result<()> {
    // Storing each distinct detail once shrinks a fleet's page from 57 MB to 25 MB.
    let (mut details, mut indices) = (Vec::new(), BTreeMap::new());
    let mut cells = Vec::from_iter(report.columns.iter().map(|_| PageCells::default()));
    for (index, cell) in report.tests.iter().flat_map(|test| test.cells.iter().enumerate()) {
        let column = &mut cells[index];
        column.status.push(cell.status as u8);
        column.milliseconds.push((cell.seconds * 1e3).round() as u32);
        column.detail.push(*indices.entry(&cell.detail).or_insert_with(|| {
            details.push(detail(&cell.detail, links));
            details.len() - 1
        }));
    }
    let name = |test: &TestRow| [plain_line(&test.binary.0), plain_line(&test.name)];
    let data = PageData {
        summary: json!({
            "status": report.overall_status(),
            "verdict": report.overall_status().to_string(),
            "totals": plain_line(&totals(report)),
            "problems": Vec::from_iter(report.all_problems().map(|text| plain_line(&text))),
            "caveats": Vec::from_iter(report.all_caveats().map(|text| plain_line(&text))),
            "statuses": TestStatus::ALL.map(status),
        }),
        tests: report.tests.iter().map(name).collect(),
        details,
        machines: report.columns.iter().map(machine).collect(),
        cells,
        nowhere: (0..report.tests.len()).filter(|&row| report.tests[row].ran_nowhere()).collect(),
    };
    // Escaping `<` keeps the data from closing its `<script>` element.
    let data = serde_json::to_string(&data)?.replace('<', "\\u003c");
    let (style, script) = (include_str!("page.css"), include_str!("page.js"));
    write!(out, include_str!("page.html"), style = style, data = data, script = script)
}

fn status(status: TestStatus) -> Json {
    json!({ "id": status, "words": status.words(), "red": status.is_red(), "ran": status.ran() })
}

fn detail(detail: &Detail, links: &Links) -> PageDetail {
    PageDetail {
        message: plain(&detail.message).into(),
        output: plain(&detail.output).into(),
        rule: detail.rule.as_ref().map(|rule| plain_line(&rule.to_string())),
        bug: detail.bug.as_ref().map(|bug| plain_line(&bug.to_string())),
        url: detail.bug.as_ref().and_then(|bug| links.of(bug)),
    }
}

fn machine(column: &Column) -> Json {
    let facts =
        column.main_facts().into_iter().map(|(name, value)| plain_line(&format!("{name} {value}")));
    json!({
        "name": plain_line(&column.name),
        "hardware": plain_line(&column.hardware()),
        "facts": Vec::from_iter(facts),
        "runs": column.runs.len(),
        "tally": tally(&column.counts),
    })
}
