//! Turns a workspace's list files into entries.

use gpugate_capabilities::Diagnostic;
use gpugate_rules::{Entry, Manifest, Place, Skiplist};

use super::folder::read_all;
use super::{cache, document, entry, index};
use crate::{Result, TextFile, Workspace};

/// Below this total size, about 50 entries, parsing takes 2 ms and needs no index.
const MIN_INDEXED_BYTES: usize = 8 << 10;

/// Every entry of the workspace. A list that does not load is an error.
pub fn load(workspace: &Workspace) -> Result<Skiplist> {
    parse_all(&read_all(workspace)?).map(Skiplist::new)
}

/// Like [`load`], but the result may lack entries that name none of the manifest's tests.
///
/// Large lists are parsed by the first process that needs them, which leaves an index in the
/// runtime folder for the others. With 5,000 entries, an unoptimised test binary takes 300 ms to
/// build the index, and 15 ms to use it.
pub fn for_binary(workspace: &Workspace, manifest: &Manifest) -> Result<Skiplist> {
    let lists = read_all(workspace)?;
    if lists.iter().map(|list| list.text.len()).sum::<usize>() < MIN_INDEXED_BYTES {
        return parse_all(&lists).map(Skiplist::new);
    }
    let encoded = cache::get_or_build(&lists, || Ok(index::encode(&parse_all(&lists)?)))?;
    let entries = index::select(&encoded, manifest).or_else(|_| parse_all(&lists))?;
    Ok(Skiplist::new(entries))
}

fn parse_all(lists: &[TextFile]) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for list in lists {
        entries.extend(parse_sound(list)?);
    }
    Ok(entries)
}

/// The entries of one list, or the first error in it.
pub fn parse_sound(source: &TextFile) -> Result<Vec<Entry>> {
    let (entries, errors) = parse(source);
    errors.first().map_or(Ok(entries), |error| Err(source.error(error)))
}

/// The valid entries of one list and the errors in the rest of it, both in the file's order.
pub fn parse(source: &TextFile) -> (Vec<Entry>, Vec<Diagnostic>) {
    let (raw_entries, mut errors) = document::parse(&source.text);
    let line_starts = source.line_starts();
    let mut entries = Vec::new();
    for raw in raw_entries {
        let line = line_starts.partition_point(|&start| start <= raw.header.start) as u32;
        match entry::read(raw, Place { file: source.name.clone(), line }) {
            Ok(entry) => entries.push(entry),
            Err(error) => errors.push(entry::locate(error, &source.text)),
        }
    }
    errors.sort_by_key(|error| error.span.start);
    (entries, errors)
}
