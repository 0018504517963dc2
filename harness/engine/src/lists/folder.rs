//! Reads the folder of skiplists, and refuses what would be passed over or take too much memory.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use gpugate_rules::Table;

use crate::{Context, Error, Result, TextFile, Workspace};

/// The most text that all lists together may hold: about 100,000 entries.
const MAX_BYTES: u64 = 16 << 20;
/// Parsing takes several hundred bytes of memory for each pattern, however short it is.
const MAX_PATTERNS: usize = 500_000;
/// How deep a misplaced list is looked for.
const MAX_DEPTH: usize = 4;
/// How much of a file is read to see whether it is a list.
const SAMPLE_BYTES: u64 = 64 << 10;
/// What editors and merge tools add to the name of a file that they keep a copy of.
const BACKUP_ENDINGS: [&str; 5] = ["~", "#", ".bak", ".orig", ".rej"];

/// The text of every list of the workspace, in the order of their names.
pub fn read_all(workspace: &Workspace) -> Result<Vec<TextFile>> {
    let (root, folder, files) =
        (&workspace.root, workspace.skiplists(), workspace.skiplist_files()?);
    if let Some(path) = misplaced_list(&folder, &files, MAX_DEPTH)? {
        let [name, folder] = [&path, &folder].map(|path| TextFile::name_of(path, root));
        return Err(Error::Input(format!(
            "{name} looks like a skiplist, but only the files {folder}/NAME.toml are read. Rename \
             it, and use `when` if its entries are for some machines only. To keep it unread, \
             start its name with a dot"
        )));
    }
    let (mut lists, mut bytes, mut commas) = (Vec::new(), 0, 0);
    for path in &files {
        let over = |limit: String| {
            Error::Input(format!(
                "with {}, the skiplists are over their limit of {limit}. Name many tests with one \
                 pattern, as in \"module::*\"",
                TextFile::name_of(path, root)
            ))
        };
        bytes += path.metadata().context("read", path)?.len();
        if bytes > MAX_BYTES {
            return Err(over(format!("{} MiB", MAX_BYTES >> 20)));
        }
        let list = TextFile::read(path, root)?;
        // Counting the commas between patterns is near enough, and needs no parsing.
        commas += list.text.matches(',').count();
        if commas > MAX_PATTERNS {
            return Err(over(format!("{MAX_PATTERNS} patterns")));
        }
        lists.push(list);
    }
    Ok(lists)
}

/// A file in or below `folder` that seems meant as a list, and is not among the `lists`.
fn misplaced_list(folder: &Path, lists: &[PathBuf], depth: usize) -> Result<Option<PathBuf>> {
    if depth == 0 || !folder.is_dir() {
        return Ok(None);
    }
    for entry in folder.read_dir().context("list", folder)? {
        let entry = entry.context("list", folder)?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        let is_list = |path: &PathBuf| lists.binary_search(path).is_ok();
        let mut originals = BACKUP_ENDINGS.iter().filter_map(|ending| name.strip_suffix(ending));
        let is_backup = originals.any(|it| is_list(&folder.join(it.trim_start_matches('#'))));
        if name.starts_with('.') || is_list(&path) || is_backup {
            continue;
        }
        if path.is_file() && looks_like_list(&path, &name.to_lowercase())? {
            return Ok(Some(path));
        }
        if let Some(found) = misplaced_list(&path, lists, depth - 1)? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn looks_like_list(path: &Path, name: &str) -> Result<bool> {
    if name.contains(".toml") {
        return Ok(true);
    }
    // Notes and the schema may quote entries.
    if name.starts_with("readme") || name.ends_with(".md") || name.ends_with(".json") {
        return Ok(false);
    }
    let mut sample = Vec::new();
    let read = File::open(path).and_then(|file| file.take(SAMPLE_BYTES).read_to_end(&mut sample));
    read.context("read", path)?;
    let text = String::from_utf8_lossy(&sample);
    Ok(Table::ALL.iter().any(|table| text.contains(&format!("[[{}]]", table.name()))))
}
