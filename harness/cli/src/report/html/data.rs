//! The data that the page's script draws from. `script/data.js` reads it.

use gpugate_rules::{BinaryId, Shard};
use serde::Serialize;

use super::cells::{PageCells, PageDetails};
use crate::output::{plain, plain_line};
use crate::report::cell::TestStatus;
use crate::report::column::{Column, RunSummary};
use crate::report::links::Links;
use crate::report::model::{OverallStatus, Report, TestRow};
use crate::report::tally::lack_of_gpu_tests;
use crate::report::timeline::Timeline;
use crate::report::topics::{Topic, TopicItem, topics};

#[derive(Serialize)]
pub struct PageData<'a> {
    summary: PageSummary,
    /// Each test's binary and name. Its place here is its row.
    tests: Vec<[String; 2]>,
    #[serde(flatten)]
    details: PageDetails<'a>,
    machines: Vec<PageMachine>,
    /// The rows of the tests that ran nowhere.
    nowhere: Vec<usize>,
    runs: Vec<PageRun<'a>>,
    topics: Vec<PageTopic>,
}

#[derive(Serialize)]
struct PageSummary {
    status: OverallStatus,
    verdict: String,
    /// A sentence to follow the counts, or nothing.
    lack_of_gpu_tests: &'static str,
    /// Those that are not a machine's sickness.
    problems: Vec<String>,
    caveats: Vec<String>,
    /// By the codes that cells have for them.
    statuses: Vec<PageStatus>,
}

#[derive(Serialize)]
struct PageStatus {
    id: TestStatus,
    words: &'static str,
    red: bool,
    ran: bool,
}

#[derive(Serialize)]
struct PageMachine {
    /// No other machine has it, since the page's address goes by it.
    name: String,
    hardware: String,
    facts: Vec<String>,
    /// What is wrong with it, and what to do.
    sickness: Option<String>,
    cells: PageCells,
}

#[derive(Serialize)]
struct PageRun<'a> {
    id: String,
    /// An index into [`PageData::machines`].
    machine: usize,
    shard: Option<Shard>,
    time: u64,
    timeline: Option<&'a Timeline>,
    /// The row of each of the timeline's tests.
    rows: Vec<Option<usize>>,
}

#[derive(Serialize)]
struct PageTopic {
    title: &'static str,
    items: Vec<PageTopicItem>,
}

#[derive(Serialize)]
struct PageTopicItem {
    text: String,
    advice: Option<String>,
    rows: Vec<usize>,
}

impl<'a> PageData<'a> {
    pub fn of(report: &'a Report, links: &Links) -> Self {
        let mut machines = Vec::new();
        for column in &report.columns {
            machines.push(PageMachine::of(column, &machines));
        }
        let mut details = PageDetails::default();
        for test in &report.tests {
            for (machine, cell) in machines.iter_mut().zip(&test.cells) {
                machine.cells.push(cell, details.index(cell, links));
            }
        }
        let runs = report.columns.iter().enumerate().flat_map(|(machine, column)| {
            column.runs.iter().map(move |run| PageRun::of(run, machine, report))
        });
        let name = |test: &TestRow| [plain_line(&test.binary.0), plain_line(&test.name)];
        let rows = 0..report.tests.len();
        Self {
            summary: PageSummary::of(report),
            tests: report.tests.iter().map(name).collect(),
            details,
            machines,
            nowhere: rows.filter(|&row| report.tests[row].ran_nowhere()).collect(),
            runs: runs.collect(),
            topics: topics(report).iter().map(|topic| PageTopic::of(topic, report)).collect(),
        }
    }
}

impl PageSummary {
    fn of(report: &Report) -> Self {
        let shown_with_machines =
            Vec::from_iter(report.columns.iter().filter_map(|column| {
                Some(format!("{}: {}", column.name, sickness_with_fix(column)?))
            }));
        let problems = report.all_problems().filter(|text| !shown_with_machines.contains(text));
        let status =
            |id: TestStatus| PageStatus { id, words: id.words(), red: id.is_red(), ran: id.ran() };
        Self {
            status: report.overall_status(),
            verdict: report.overall_status().to_string(),
            lack_of_gpu_tests: lack_of_gpu_tests(report),
            problems: problems.map(|text| plain(&text).into()).collect(),
            caveats: report.all_caveats().map(|text| plain(&text).into()).collect(),
            statuses: TestStatus::ALL.map(status).into(),
        }
    }
}

/// What is wrong with a machine. If one of its problems says that, it has the fix too.
fn sickness_with_fix(column: &Column) -> Option<&String> {
    let sickness = column.sickness.as_ref()?;
    column.problems.iter().find(|problem| problem.starts_with(sickness)).or(Some(sickness))
}

impl PageMachine {
    fn of(column: &Column, earlier: &[Self]) -> Self {
        let mut name = plain_line(&column.name);
        if earlier.iter().any(|other| other.name == name) {
            name += &format!(" (machine {})", earlier.len() + 1);
        }
        let fact = |(name, value)| plain_line(&format!("{name} {value}"));
        Self {
            name,
            hardware: plain_line(&column.hardware()),
            facts: column.main_facts().into_iter().map(fact).collect(),
            sickness: sickness_with_fix(column).map(|text| plain(text).into()),
            cells: PageCells::default(),
        }
    }
}

impl<'a> PageRun<'a> {
    fn of(run: &'a RunSummary, machine: usize, report: &Report) -> Self {
        let row = |(binary, name): &(BinaryId, String)| row_of(binary, name, report);
        let timeline = run.timeline.as_ref();
        let rows = timeline.iter().flat_map(|timeline| &timeline.tests).map(row).collect();
        Self { id: plain_line(&run.id), machine, shard: run.shard, time: run.time, timeline, rows }
    }
}

impl PageTopic {
    fn of(topic: &Topic<'_>, report: &Report) -> Self {
        let item = |item: &TopicItem<'_>| PageTopicItem {
            text: plain_line(&item.text),
            advice: item.advice.as_deref().map(plain_line),
            rows: item.tests.iter().filter_map(|it| row_of(&it.binary, &it.name, report)).collect(),
        };
        Self { title: topic.title, items: topic.items.iter().map(item).collect() }
    }
}

fn row_of(binary: &BinaryId, name: &str, report: &Report) -> Option<usize> {
    report.tests.binary_search_by(|it| (&it.binary, it.name.as_str()).cmp(&(binary, name))).ok()
}
