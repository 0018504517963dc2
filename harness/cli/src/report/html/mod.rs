//! The report as one page that needs no other file. The page draws itself from JSON, a part at a
//! time, since no browser holds a fleet's whole matrix.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::Report;
use super::cell::{Detail, Status};
use super::column::Column;
use super::links::Links;
use super::tally::{tally, totals};
use crate::output::{plain, plain_line};

/// A machine's cells, as an array for each of their fields.
#[derive(Serialize)]
struct Cells {
    status: Vec<u8>,
    detail: Vec<u32>,
    milliseconds: Vec<u32>,
}

/// A [`Detail`], as the page shows it.
#[derive(Serialize)]
struct Why {
    message: String,
    output: String,
    rule: Option<String>,
    bug: Option<String>,
    url: Option<String>,
}

#[derive(Serialize)]
struct Data {
    summary: Json,
    tests: Vec<[String; 2]>,
    details: Vec<Why>,
    machines: Vec<Json>,
    cells: Vec<Cells>,
    nowhere: Vec<usize>,
}

pub fn write(out: &mut dyn Write, report: &Report, links: &Links) -> io::Result<()> {
    let status = |status: Status| json!({ "id": status, "words": status.words(), "red": status.is_red(), "ran": status.ran() });
    let data = Data {
        summary: json!({
            "light": report.light(),
            "verdict": report.light().to_string(),
            "totals": plain_line(&totals(report)),
            "problems": Vec::from_iter(report.all_problems().map(|text| plain_line(&text))),
            "caveats": Vec::from_iter(report.all_caveats().map(|text| plain_line(&text))),
            "statuses": Status::ALL.map(status),
        }),
        tests: report.tests.iter().map(|(b, name)| [plain_line(&b.0), plain_line(name)]).collect(),
        details: report.details.iter().map(|each| detail(each, links)).collect(),
        machines: report.columns.iter().map(machine).collect(),
        cells: report.columns.iter().map(cells).collect(),
        nowhere: report.ran_nowhere(),
    };
    // With no `<` in it, nothing in the data can end its element.
    let data = serde_json::to_string(&data)?.replace('<', "\\u003c");
    let (style, script) = (include_str!("page.css"), include_str!("page.js"));
    write!(out, include_str!("page.html"), style = style, data = data, script = script)
}

fn detail(detail: &Detail, links: &Links) -> Why {
    Why {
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

fn cells(column: &Column) -> Cells {
    Cells {
        status: column.cells.iter().map(|cell| cell.status as u8).collect(),
        detail: column.cells.iter().map(|cell| cell.detail).collect(),
        milliseconds: column.cells.iter().map(|cell| (cell.seconds * 1e3).round() as u32).collect(),
    }
}
