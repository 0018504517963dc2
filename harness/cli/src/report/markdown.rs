//! The report as Markdown, for a GitHub job summary. GitHub drops a summary of over 1 MiB, so
//! every list and text here has a bound.

use std::io::{self, Write};

use super::cell::TestStatus;
use super::grouping::{self, CauseGroup, Section};
use super::links::Links;
use super::model::Report;
use super::tally::{lack_of_gpu_tests, tally};
use super::topics::{TopicItem, topics};
use crate::output::{plain, plain_line};
use crate::words;

const MOST_MACHINES: usize = 100;
const MOST_ITEMS: usize = 25;
const MOST_TESTS: usize = 5;
const LONGEST_LINE: usize = 400;
const LONGEST_OUTPUT: usize = 3000;

pub fn write(out: &mut dyn Write, report: &Report, links: &Links) -> io::Result<()> {
    let (status, counts) = (report.overall_status(), tally(&report.counts()));
    writeln!(out, "## gpugate: {status}\n\n{counts}{}\n", lack_of_gpu_tests(report))?;
    list(out, "Problems", report.all_problems().map(|text| text.replace('\n', " ")).collect())?;
    list(out, "Notes", report.all_caveats().collect())?;
    writeln!(out, "| Machine | Hardware | Runs | Tests |\n|---|---|--:|---|")?;
    for column in report.columns.iter().take(MOST_MACHINES) {
        let [name, hardware] =
            [&column.name, &column.hardware()].map(|t| code(t).replace('|', "\\|"));
        let (runs, tally) = (column.runs.len(), tally(&column.counts));
        writeln!(out, "| {name} | {hardware} | {runs} | {tally} |")?;
    }
    rest(out, report.columns.len(), MOST_MACHINES)?;
    for section in grouping::sections(report).iter().rev() {
        write_section(out, section, report, links)?;
    }
    for topic in topics(report) {
        let lines = |item: &TopicItem<'_>| {
            let tests =
                words::first_few(item.tests.iter().map(|test| test.full_name()), MOST_TESTS);
            [item.text.clone(), tests, item.advice.clone().unwrap_or_default()]
        };
        let lines = topic.items.iter().flat_map(lines).filter(|line| !line.is_empty());
        list(out, topic.title, lines.collect())?;
    }
    list(out, "Ran nowhere", report.ran_nowhere().iter().map(|test| test.full_name()).collect())
}

fn write_section(
    out: &mut dyn Write,
    section: &Section<'_>,
    report: &Report,
    links: &Links,
) -> io::Result<()> {
    writeln!(out, "### {}\n", section.title)?;
    section.advice.iter().try_for_each(|advice| writeln!(out, "{advice}\n"))?;
    for group in section.groups.iter().take(MOST_ITEMS) {
        writeln!(out, "- {}", heading(group, report, links))?;
        let names = group.tests.iter().map(|test| code(&test.row.full_name()));
        writeln!(out, "  - {}", words::first_few(names, MOST_TESTS))?;
        if section.status == TestStatus::Fail {
            let detail = group.tests[0].detail;
            let text = format!("{}\n{}", detail.output.trim_end(), detail.message);
            let text = plain(text.trim());
            let text = &text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST_OUTPUT))..];
            let fence = backticks(text, 3);
            writeln!(out, "\n<details><summary>Output</summary>\n")?;
            writeln!(out, "{fence}text\n{text}\n{fence}\n\n</details>\n")?;
        }
    }
    rest(out, section.groups.len(), MOST_ITEMS)
}

fn heading(group: &CauseGroup<'_>, report: &Report, links: &Links) -> String {
    let mut text = format!("**{}**:", words::count(group.tests.len(), "test"));
    if let Some(bug) = group.bug {
        let name = code(&bug.to_string());
        let is_safe = |url: &String| {
            url.len() <= LONGEST_LINE
                && !url.contains(|c: char| c.is_control() || "<>\\`".contains(c))
        };
        let url = links.of(bug).filter(is_safe);
        text += &url.map_or(format!(" {name}"), |url| format!(" [{name}](<{url}>)"));
    }
    text.extend((!group.cause.is_empty()).then(|| format!(" {}", code(group.cause))));
    text.extend(group.machines(report).map(|machines| format!(" on {}", code(&machines))));
    text.extend(group.places().map(|places| format!(" ({})", code(&places))));
    text
}

fn list(out: &mut dyn Write, title: &str, items: Vec<String>) -> io::Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    writeln!(out, "### {title}\n")?;
    items.iter().take(MOST_ITEMS).try_for_each(|item| writeln!(out, "- {}", code(item)))?;
    rest(out, items.len(), MOST_ITEMS)
}

fn rest(out: &mut dyn Write, all: usize, most: usize) -> io::Result<()> {
    if all > most {
        writeln!(out, "\nAnd {} more, which `--html` shows.", all - most)?;
    }
    writeln!(out)
}

/// Users' text as a code span, in which GitHub sees no markup, link or mention.
fn code(text: &str) -> String {
    let text = words::cut_short(plain_line(text), LONGEST_LINE);
    let fence = backticks(&text, 1);
    let pad = if fence.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A run of backticks that is longer than any in `text`.
fn backticks(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
