//! Reads skiplists.

mod document;
mod entry;
mod plain;

use std::ops::Range;

use gpugate_capabilities::Diagnostic;
use gpugate_rules::{Entry, Place, Skiplist, Table};

use crate::{Result, TextFile, Workspace};

type Span = Range<usize>;
type Field = gpugate_rules::notation::Field<Span>;

/// An entry as TOML has it.
#[derive(Debug)]
struct Written {
    table: Table,
    header: Span,
    fields: Vec<Field>,
}

/// Every list of the workspace. One that does not load is an error.
pub fn load(workspace: &Workspace) -> Result<Skiplist> {
    let mut all = Vec::new();
    for path in workspace.skiplist_files()? {
        let source = TextFile::read(&path, &workspace.root)?;
        all.append(&mut parse_sound(&source)?);
    }
    Ok(Skiplist::new(all))
}

/// The entries of one list, or the first thing that is wrong with it.
pub fn parse_sound(source: &TextFile) -> Result<Vec<Entry>> {
    let (entries, problems) = parse(source);
    problems.first().map_or(Ok(entries), |problem| Err(source.error(problem)))
}

/// The sound entries of one list, and what is wrong with the rest, each in the file's order.
pub fn parse(source: &TextFile) -> (Vec<Entry>, Vec<Diagnostic>) {
    let (written, mut problems) = match plain::scan(&source.text) {
        Some(written) => (written, Vec::new()),
        None => document::parse(&source.text),
    };
    let line_starts = source.line_starts();
    let mut reader = entry::Reader::new(&source.text);
    let (mut entries, mut line) = (Vec::with_capacity(written.len()), 0);
    for written in written {
        while line < line_starts.len() && line_starts[line] <= written.header.start {
            line += 1;
        }
        match reader.read(written, Place { file: source.name.clone(), line: line as u32 }) {
            Ok(entry) => entries.push(entry),
            Err(problem) => problems.push(problem),
        }
    }
    problems.sort_by_key(|problem| problem.span.start);
    (entries, problems)
}
