//! Adds to one of the user's TOML files, and keeps its comments.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use gpugate_engine::TextFile;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, TableLike, Value};

pub struct TomlFile {
    pub path: PathBuf,
    toml: DocumentMut,
    original: String,
}

impl TomlFile {
    /// A file that does not exist is read as empty.
    pub fn read(path: &Path, root: &Path) -> Result<Self> {
        let original = if path.exists() { TextFile::read(path, root)?.text } else { String::new() };
        let toml = original.parse().map_err(|error| anyhow!("{}: {error}", path.display()))?;
        Ok(Self { path: path.to_owned(), toml, original })
    }

    pub fn get(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(self.toml.as_item(), |item, key| item.get(key))
    }

    /// The table at `keys`, which is made if need be.
    pub fn table(&mut self, keys: &[&str]) -> Result<&mut dyn TableLike> {
        let mut table: &mut dyn TableLike = self.toml.as_table_mut();
        for key in keys {
            let mut new = Table::new();
            new.set_implicit(true);
            let found = table.entry(key).or_insert(new.into()).as_table_like_mut();
            let path = self.path.display();
            table = found.with_context(|| format!("{path}: `{key}` is not a table"))?;
        }
        Ok(table)
    }

    /// Adds `entry` to the end of the list of tables called `name`, however that is written.
    pub fn push(&mut self, keys: &[&str], name: &str, mut entry: Table) -> Result<()> {
        let is_inline =
            (1..=keys.len()).any(|end| self.get(&keys[..end]).is_some_and(Item::is_value));
        let new = match is_inline {
            true => toml_edit::value(toml_edit::Array::new()),
            false => ArrayOfTables::new().into(),
        };
        entry.set_position(None);
        match self.table(keys)?.entry(name).or_insert(new) {
            Item::ArrayOfTables(tables) => tables.push(entry),
            Item::Value(Value::Array(values)) => values.push(entry.into_inline_table()),
            _ => bail!("{}: `{name}` is not a list of tables", self.path.display()),
        }
        Ok(())
    }

    /// The new text, with the byte-order mark and the line ends of the original.
    pub fn text(&self) -> String {
        let mark = if self.original.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let text = format!("{mark}{}", self.toml);
        match self.original.contains("\r\n") {
            true => text.replace("\r\n", "\n").replace('\n', "\r\n"),
            false => text,
        }
    }
}
