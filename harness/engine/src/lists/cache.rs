//! Keeps the indexes of large lists in the user's runtime folder.
//!
//! A file is named after a digest of the lists and of gpugate's source, so it is never stale. It
//! starts with a checksum, so a damaged one is rebuilt.

use std::cmp::Reverse;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::{Context, Result, TextFile, digest, replace_file, runtime_folder};

/// Only this many files are kept, for all of a user's projects. The oldest is removed first.
const MAX_FILES: usize = 8;
/// The lock's holder may be suspended, so after this long a process builds its own index.
const MAX_WAIT: Duration = Duration::from_secs(10);

/// The index of `lists`, which `build` makes if no process has yet. A cache that cannot be used
/// only costs time, so the only errors are those of `build`.
pub(super) fn get_or_build(
    lists: &[TextFile],
    build: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let contents = Vec::from_iter(lists.iter().map(|list| (&list.name, &list.text)));
    let key = digest((env!("CARGO_PKG_VERSION"), env!("GPUGATE_SOURCE_DIGEST"), contents));
    let Ok(folder) = folder() else { return build() };
    let path = folder.join(format!("{key:016x}"));
    if let Some(index) = read(&path, key) {
        return Ok(index);
    }
    let _lock = lock(&folder.with_extension("lock"));
    if let Some(index) = read(&path, key) {
        return Ok(index);
    }
    let index = build()?;
    remove_oldest(&folder);
    if let Err(error) = replace_file(&path, &[&checksum(key, &index)[..], &index].concat()) {
        tracing::debug!("the skiplist index is not cached: {error}");
    }
    Ok(index)
}

fn folder() -> Result<PathBuf> {
    let folder = runtime_folder()?.join("skiplist-index");
    fs::create_dir_all(&folder).context("create", &folder)?;
    Ok(folder)
}

fn checksum(key: u64, index: &[u8]) -> [u8; 8] {
    digest((key, index)).to_le_bytes()
}

fn read(path: &Path, key: u64) -> Option<Vec<u8>> {
    let bytes = fs::read(path).ok()?;
    let (stored, index) = bytes.split_first_chunk()?;
    (*stored == checksum(key, index)).then(|| index.to_vec())
}

fn lock(path: &Path) -> Option<File> {
    let (file, start) = (File::create(path).ok()?, Instant::now());
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < MAX_WAIT {
        std::thread::sleep(Duration::from_millis(10));
    }
    Some(file)
}

/// Makes room for one more file.
fn remove_oldest(folder: &Path) {
    let mut files = Vec::from_iter(folder.read_dir().into_iter().flatten().flatten());
    files.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|it| it.modified()).ok()));
    for file in files.iter().skip(MAX_FILES - 1) {
        fs::remove_file(file.path()).ok();
    }
}
