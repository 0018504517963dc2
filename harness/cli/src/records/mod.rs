//! Finds record files, and reads them as one value for each run.

mod lines;
mod run;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use gpugate_engine::{Context, RecordFile};
use rayon::prelude::*;
pub use run::{RunRecords, TestRecords};

use crate::output;
use crate::project::Project;

/// Deep enough for any layout of downloaded artifacts.
const MAX_DEPTH: usize = 16;
/// This bounds the memory that a fleet's records take.
const MAX_FILES_AT_ONCE: usize = 16;

/// The runs in one file.
pub fn read_file(path: &Path) -> Result<Vec<RunRecords>> {
    let runs = lines::read(path)?;
    ensure!(!runs.is_empty(), "{} holds no records", path.display());
    Ok(runs)
}

/// Visits each run in these files and folders once, or the project's last run if none is named.
pub fn for_each(
    paths: &[PathBuf],
    project: &Project,
    mut visit: impl FnMut(RunRecords),
) -> Result<()> {
    if paths.is_empty() {
        last(&project.workspace.output(&project.settings))?.into_iter().for_each(visit);
        return Ok(());
    }
    let (mut seen, batch_size) =
        (HashSet::new(), rayon::current_num_threads().min(MAX_FILES_AT_ONCE));
    for batch in Vec::from_iter(files(paths)?).chunks(batch_size) {
        for runs in Vec::from_par_iter(batch.par_iter().map(|file| read_file(file))) {
            runs?.into_iter().filter(|run| seen.insert(run.fingerprint)).for_each(&mut visit);
        }
    }
    Ok(())
}

/// Whether the project has any record file.
pub fn any(project: &Project) -> Result<bool> {
    let folder = project.workspace.output(&project.settings);
    Ok(!gpugate_engine::files_in(&folder, RecordFile::EXTENSION)?.is_empty())
}

/// The runs of the newest file in `folder`. A file that only lists tests counts only if no file
/// has a real run.
fn last(folder: &Path) -> Result<Vec<RunRecords>> {
    let mut files = gpugate_engine::files_in(folder, RecordFile::EXTENSION)?;
    files.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|m| m.modified()).ok()));
    let mut listing = Vec::<RunRecords>::new();
    for file in files {
        let runs = lines::read(&file)?;
        if !runs.iter().all(RunRecords::is_listing) {
            if let Some(RunRecords { id, .. }) = listing.first() {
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
