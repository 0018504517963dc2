//! Finds record files, and reads them as one value for each run.

mod lines;
mod run;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use gpugate_engine::{Context, RecordFile};
pub use run::{Run, TestRecords};

use crate::project::Project;
use crate::{output, parallel};

/// Deep enough for any layout of downloaded artifacts.
const MAX_DEPTH: usize = 16;

/// The runs in one file.
pub fn read_file(path: &Path) -> Result<Vec<Run>> {
    let runs = lines::read(path)?;
    ensure!(!runs.is_empty(), "{} holds no records", path.display());
    Ok(runs)
}

/// Visits each run in these files and folders once, or the project's last run if none is named.
/// Only a few files are in memory at a time.
pub fn for_each(
    paths: &[PathBuf],
    project: &Project,
    mut visit: impl FnMut(&mut Run) + Send,
) -> Result<()> {
    if paths.is_empty() {
        last(&project.workspace.output(&project.settings))?.iter_mut().for_each(visit);
        return Ok(());
    }
    let mut seen = HashSet::new();
    parallel::stream(
        &Vec::from_iter(files(paths)?),
        |file| read_file(file),
        |runs| {
            runs.iter_mut().filter(|run| seen.insert(run.fingerprint)).for_each(&mut visit);
        },
    )
}

/// Whether the project has any record file.
pub fn any(project: &Project) -> Result<bool> {
    let folder = project.workspace.output(&project.settings);
    Ok(!gpugate_engine::files_in(&folder, RecordFile::EXTENSION)?.is_empty())
}

/// What the newest file in `folder` holds, passing over mere listings if there is anything else.
fn last(folder: &Path) -> Result<Vec<Run>> {
    let mut files = gpugate_engine::files_in(folder, RecordFile::EXTENSION)?;
    files.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|m| m.modified()).ok()));
    let mut listing = Vec::<Run>::new();
    for file in files {
        let runs = lines::read(&file)?;
        if !runs.iter().all(Run::is_listing) {
            if let Some(Run { id, .. }) = listing.first() {
                output::note(&format!("passing over run {id}, which is newer, but ran no test"));
            }
            return Ok(runs);
        }
        if listing.is_empty() {
            listing = runs;
        }
    }
    if listing.is_empty() {
        bail!("there are no records in {}: make some with `gpugate run`", folder.display());
    }
    Ok(listing)
}

fn files(paths: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let mut all = BTreeSet::new();
    for path in paths {
        if path.metadata().context("read", path)?.is_dir() {
            let found = files_below(path, MAX_DEPTH)?;
            let (folder, extension) = (path.display(), RecordFile::EXTENSION);
            ensure!(!found.is_empty(), "there are no record files (*.{extension}) in {folder}");
            all.extend(found);
        } else {
            all.insert(path.clone());
        }
    }
    Ok(all)
}

fn files_below(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    ensure!(depth > 0, "{} is more than {MAX_DEPTH} folders deep", folder.display());
    let mut files = gpugate_engine::files_in(folder, RecordFile::EXTENSION)?;
    for entry in folder.read_dir().context("list", folder)? {
        let path = entry.context("list", folder)?.path();
        if path.is_dir() {
            files.extend(files_below(&path, depth - 1)?);
        }
    }
    Ok(files)
}
