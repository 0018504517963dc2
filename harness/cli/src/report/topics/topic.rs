//! A titled list of statements about a report.

use crate::report::column::Column;
use crate::report::model::{Report, TestRow};

pub struct Topic<'a> {
    pub title: &'static str,
    pub items: Vec<TopicItem<'a>>,
}

pub struct TopicItem<'a> {
    pub text: String,
    /// The tests that it is about, if they are worth naming.
    pub tests: Vec<&'a TestRow>,
    /// What to do about it.
    pub advice: Option<String>,
}

impl TopicItem<'_> {
    pub fn new(text: String) -> Self {
        Self { text, tests: Vec::new(), advice: None }
    }

    /// Names its machine, if the report has several.
    pub(super) fn on(self, column: &Column, report: &Report) -> Self {
        match report.columns.len() {
            1 => self,
            _ => Self { text: format!("{}  on [{}]", self.text, column.name), ..self },
        }
    }
}
