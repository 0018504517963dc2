//! An entry that is yet to be written.

use std::fmt;

use gpugate_capabilities::Wildcard;
use gpugate_rules::Table;
use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};

/// A `tests` array that is wider than this is written with one pattern on each line.
const WIDTH: usize = 88;

pub struct Draft {
    table: Table,
    pub tests: Vec<Wildcard>,
    /// Its other keys, with their values as TOML.
    values: Vec<(String, String)>,
}

impl Draft {
    pub fn new(table: Table, tests: Vec<Wildcard>) -> Self {
        Self { table, tests, values: Vec::new() }
    }

    /// Adds a key with text, if there is any.
    pub fn text(self, key: &str, text: Option<impl fmt::Display>) -> Self {
        self.with(key, text.map(|text| quoted(&text.to_string())))
    }

    /// Adds a key with a boolean, a number or a date if `text` parses as one, and otherwise text.
    pub fn typed(self, key: &str, text: Option<&str>) -> Self {
        let toml = |text: &str| match text.parse() {
            Ok(toml_edit::Value::Boolean(flag)) => flag.value().to_string(),
            Ok(toml_edit::Value::Integer(number)) => number.value().to_string(),
            Ok(toml_edit::Value::Datetime(date)) => date.value().to_string(),
            _ => quoted(text),
        };
        self.with(key, text.map(toml))
    }

    fn with(mut self, key: &str, toml: Option<String>) -> Self {
        self.values.extend(toml.map(|toml| (key.to_toml_key(), toml)));
        self
    }
}

/// Quotes `text` on one line, so that it stays the same when git converts line ends.
pub(super) fn quoted(text: &str) -> String {
    let string = TomlStringBuilder::new(text);
    string.as_basic_pretty().or(string.as_literal()).unwrap_or(string.as_basic()).to_toml_value()
}

/// An array of these quoted patterns.
pub(super) fn array(tests: &[String]) -> String {
    match tests.join(", ") {
        line if tests.len() == 1 || line.len() <= WIDTH => format!("[{line}]"),
        _ => format!("[\n    {},\n]", tests.join(",\n    ")),
    }
}

impl fmt::Display for Draft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tests = Vec::from_iter(self.tests.iter().map(|test| quoted(&test.to_string())));
        writeln!(f, "[[{}]]", self.table.name())?;
        writeln!(f, "tests = {}", array(&tests))?;
        self.values.iter().try_for_each(|(key, value)| writeln!(f, "{key} = {value}"))
    }
}
