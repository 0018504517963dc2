//! The page's matrix of results, in a compact form.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_rules::{Activity, Bug};
use serde::{Serialize, Serializer};

use crate::output::{plain, plain_line};
use crate::report::cell::{Cell, Detail};
use crate::report::links::Links;

/// A machine's cells, as a list for each of their fields.
#[derive(Default, Serialize)]
pub struct PageCells {
    status: Vec<u8>,
    /// Indices into [`PageDetails::details`].
    detail: Vec<usize>,
    /// In microseconds.
    time: Series,
    /// In microseconds.
    wait: Series,
    /// In bytes.
    memory: Series,
    launches: Series,
}

/// One measurement for each test. It is written as an empty list if no test has one.
#[derive(Default)]
struct Series(Vec<Option<u64>>);

impl Serialize for Series {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let length = self.0.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        self.0[..length].serialize(out)
    }
}

impl PageCells {
    pub fn push(&mut self, cell: &Cell, detail: usize) {
        let measured = &cell.measured;
        // The counted peak is exact, and the other is only sampled.
        let (launches, memory) = match &measured.activity {
            Some(Activity::Measured { launches, peak_memory, .. }) => {
                (Some(*launches), Some(*peak_memory))
            }
            _ => (None, measured.peak_memory),
        };
        let has_time = cell.status.ran() || cell.seconds > 0.0;
        let wait = measured.began.zip(measured.asked).map(|(began, asked)| began.since(asked));
        self.status.push(cell.status as u8);
        self.detail.push(detail);
        self.time.0.push(has_time.then(|| (f64::from(cell.seconds) * 1e6).round() as u64));
        self.wait.0.push(wait.map(|wait| wait.as_micros() as u64));
        self.memory.0.push(memory.map(|size| size.0));
        self.launches.0.push(launches);
    }
}

/// Each distinct detail and bug, once. That more than halves the size of a fleet's page.
#[derive(Default, Serialize)]
pub struct PageDetails<'a> {
    details: Vec<PageDetail>,
    bugs: Vec<PageBug>,
    #[serde(skip)]
    detail_indices: BTreeMap<(&'a Detail, &'a [Bug]), usize>,
    #[serde(skip)]
    bug_indices: BTreeMap<&'a Bug, usize>,
}

#[derive(Serialize)]
struct PageDetail {
    message: String,
    /// What a row of the table shows, if that is more than the first line of the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    gist: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    output: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<String>,
    /// Indices into [`PageDetails::bugs`].
    bugs: BTreeSet<usize>,
}

#[derive(Serialize)]
struct PageBug {
    name: String,
    url: Option<String>,
}

impl<'a> PageDetails<'a> {
    /// The index of this cell's detail.
    pub fn index(&mut self, cell: &'a Cell, links: &Links) -> usize {
        let Cell { detail, planned_bugs, .. } = cell;
        if let Some(&index) = self.detail_indices.get(&(detail, planned_bugs)) {
            return index;
        }
        let bugs = detail.bug.iter().chain(planned_bugs);
        let bugs = bugs.map(|bug| self.bug_index(bug, links)).collect();
        let more = detail.clues.iter().chain(detail.hints.first()).map(|line| line.trim());
        let gist = Vec::from_iter([detail.headline()].into_iter().chain(more)).join(" · ");
        self.details.push(PageDetail {
            message: plain(&detail.message).into(),
            gist: (gist != detail.message).then(|| plain(&gist).into()),
            output: plain(&detail.output).into(),
            rule: detail.rule.as_ref().map(|rule| plain_line(&rule.to_string())),
            bugs,
        });
        self.detail_indices.insert((detail, planned_bugs), self.details.len() - 1);
        self.details.len() - 1
    }

    fn bug_index(&mut self, bug: &'a Bug, links: &Links) -> usize {
        *self.bug_indices.entry(bug).or_insert_with(|| {
            self.bugs.push(PageBug { name: plain_line(&bug.to_string()), url: links.of(bug) });
            self.bugs.len() - 1
        })
    }
}
