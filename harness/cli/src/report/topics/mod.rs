//! What a summary says of its runs besides their verdicts.

mod activity;
mod slowness;
mod topic;

pub use topic::{Topic, TopicItem};

use super::column::Column;
use super::model::Report;

/// The topics that there is something to say on.
pub fn topics(report: &Report) -> Vec<Topic<'_>> {
    let by_machine = |title, items: fn(&Column) -> Vec<TopicItem<'static>>| {
        let on = |column| items(column).into_iter().map(move |item| item.on(column, report));
        Topic { title, items: report.columns.iter().flat_map(on).collect() }
    };
    let mut topics = vec![
        by_machine("Stress", stress),
        activity::without_work(report),
        activity::unwatched(report),
        by_machine("Why it was slow", slowness::causes),
    ];
    topics.retain(|topic| !topic.items.is_empty());
    topics
}

fn stress(column: &Column) -> Vec<TopicItem<'static>> {
    column.stress.iter().flat_map(|counts| counts.lines()).map(TopicItem::new).collect()
}
