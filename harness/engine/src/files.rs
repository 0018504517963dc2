//! Small operations on files that several processes share.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};

/// A short name for `value`, the same in every process of one build.
pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Gives `path` these contents at once, so that no reader sees a part.
pub fn replace_file(path: &Path, contents: &[u8]) -> Result<()> {
    let partial = path.with_added_extension(format!("{}.partial", std::process::id()));
    fs::write(&partial, contents).and_then(|()| fs::rename(&partial, path)).context("write", path)
}

/// Opens a file that exists only to be locked, and creates it if need be.
pub(crate) fn open_lock(path: &Path) -> Result<File> {
    File::options().create(true).append(true).read(true).open(path).context("lock", path)
}

/// Waits for the lock at `path`, and holds it until the file is dropped.
pub(crate) fn lock(path: &Path) -> Result<File> {
    let file = open_lock(path)?;
    file.lock().context("lock", path).map(|()| file)
}

/// The files in `folder` with this extension, in order, without the hidden ones that editors
/// leave. A folder that does not exist has none.
pub fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = match folder.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.context("list", folder)?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry.context("list", folder)?;
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        let path = entry.path();
        if !is_hidden && path.extension().is_some_and(|e| e.eq_ignore_ascii_case(extension)) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
