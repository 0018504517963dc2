//! Which GPU tests gave their device nothing to do, in runs that watched for that.

use std::collections::BTreeMap;

use gpugate_rules::Activity;

use super::topic::{Topic, TopicItem};
use crate::report::cell::{Cell, TestStatus};
use crate::report::model::{Report, TestRow};
use crate::words::count;

pub fn without_work(report: &Report) -> Topic<'_> {
    let items = items(report, |cell| {
        let is_idle = cell.measured.activity.as_ref()?.did_work() == Some(false);
        (is_idle && cell.had_gpu && cell.status == TestStatus::Pass)
            .then_some("no kernel was launched, and nothing was copied")
    });
    let mut topic = Topic { title: "Passed with no work on the device", items };
    if let Some(last) = topic.items.last_mut() {
        let advice = "That is fine for a test that only asks about the device. If one returns early \
                      where it cannot run, give it a `requires` or a `skip_message`";
        last.advice = Some(advice.to_owned());
    }
    topic
}

pub fn unwatched(report: &Report) -> Topic<'_> {
    let items = items(report, |cell| match &cell.measured.activity {
        _ if !cell.status.ran() => None,
        Some(Activity::Unwatched(why)) => Some(why),
        Some(Activity::Measured { .. }) => None,
        None => cell.had_gpu.then_some("no activity was recorded"),
    });
    Topic { title: "Could not be watched", items }
}

/// An item for each text that `describe` gives, on each machine that recorded any activity.
fn items<'a>(
    report: &'a Report,
    describe: impl Fn(&'a Cell) -> Option<&'a str>,
) -> Vec<TopicItem<'a>> {
    let mut items = Vec::new();
    for (index, column) in report.columns.iter().enumerate() {
        if report.tests.iter().all(|test| test.cells[index].measured.activity.is_none()) {
            continue;
        }
        let mut by_text = BTreeMap::<&str, Vec<&TestRow>>::new();
        for test in &report.tests {
            if let Some(text) = describe(&test.cells[index]) {
                by_text.entry(text).or_default().push(test);
            }
        }
        items.extend(by_text.into_iter().map(|(text, tests)| {
            let item = TopicItem::new(format!("{}: {text}", count(tests.len(), "test")));
            TopicItem { tests, ..item }.on(column, report)
        }));
    }
    items
}
