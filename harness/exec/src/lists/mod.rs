//! Reads skiplists.

mod entry;

use gpugate_capabilities::{Diagnostic, did_you_mean};
use gpugate_rules::{Entry, Place, Skiplist, Table};
use toml::de::{DeTable, DeValue};

use crate::text_file::toml_diagnostic;
use crate::{Result, Source, Workspace};

/// Every list of the workspace. One that does not load is an error.
pub fn load(workspace: &Workspace) -> Result<Skiplist> {
    let mut all = Vec::new();
    for path in workspace.skiplist_files()? {
        let source = Source::read(&path, &workspace.root)?;
        let (entries, problems) = parse(&source);
        if let Some(problem) = problems.first() {
            return Err(source.error(problem));
        }
        all.extend(entries);
    }
    Ok(Skiplist::new(all))
}

/// The sound entries of one list, and what is wrong with the rest, each in the file's order.
pub fn parse(source: &Source) -> (Vec<Entry>, Vec<Diagnostic>) {
    let document = match DeTable::parse(&source.text) {
        Ok(document) => document.into_inner(),
        Err(error) => return (Vec::new(), vec![toml_diagnostic(&error)]),
    };
    let line_starts: Vec<usize> = source.text.match_indices('\n').map(|(at, _)| at + 1).collect();
    let (mut entries, mut problems) = (Vec::new(), Vec::new());
    for (key, value) in &document {
        let name: &str = key.get_ref();
        let Some(table) = Table::ALL.into_iter().find(|table| table.name() == name) else {
            let hint = did_you_mean(name, &Table::ALL.map(Table::name));
            problems
                .push(Diagnostic::new(format!("unknown table `{name}`"), key.span()).hint(hint));
            continue;
        };
        let not_entries = |span| {
            Diagnostic::new(format!("`{name}` is a list of entries"), span)
                .hint(format!("start each with `[[{name}]]`"))
        };
        let DeValue::Array(items) = value.get_ref() else {
            problems.push(not_entries(key.span()));
            continue;
        };
        for item in items {
            let line = line_starts.partition_point(|&start| start <= item.span().start) as u32 + 1;
            let place = Place { file: source.name.clone(), line };
            let entry = match item.get_ref() {
                DeValue::Table(keys) => entry::read(table, keys, place, item.span(), &source.text),
                _ => Err(not_entries(item.span())),
            };
            match entry {
                Ok(entry) => entries.push(entry),
                Err(problem) => problems.push(problem),
            }
        }
    }
    entries.sort_by_key(|entry| entry.span.start);
    problems.sort_by_key(|problem| problem.span.start);
    (entries, problems)
}
