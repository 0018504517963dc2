//! The report as one self-contained page. A script draws a hundred rows at a time from embedded
//! JSON, since a fleet's whole matrix is too large for a browser.

mod cells;
mod data;

use std::io::{self, Write};

use data::PageData;

use super::links::Links;
use super::model::Report;

const STYLE: &str = concat!(
    include_str!("style/base.css"),
    include_str!("style/tests.css"),
    include_str!("style/runs.css"),
);

/// These files share one scope, and each uses only the files before it.
const SCRIPT: &str = concat!(
    include_str!("script/dom.js"),
    include_str!("script/words.js"),
    include_str!("script/data.js"),
    include_str!("script/status.js"),
    include_str!("script/address.js"),
    include_str!("script/search.js"),
    include_str!("script/selection.js"),
    include_str!("script/header.js"),
    include_str!("script/topics.js"),
    include_str!("script/filters.js"),
    include_str!("script/matrix.js"),
    include_str!("script/bugs.js"),
    include_str!("script/result.js"),
    include_str!("script/machines.js"),
    include_str!("script/timeline.js"),
    include_str!("script/runs.js"),
    include_str!("script/keyboard.js"),
    include_str!("script/main.js"),
);

pub fn write(out: &mut dyn Write, report: &Report, links: &Links) -> io::Result<()> {
    // Escaping `<` keeps the data from closing its `<script>` element.
    let data = serde_json::to_string(&PageData::of(report, links))?.replace('<', "\\u003c");
    write!(out, include_str!("page.html"), style = STYLE, data = data, script = SCRIPT)
}
