//! Replaces a user's file atomically. A symlink is followed, and the permissions are kept.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use gpugate_engine::Context;
use tempfile::NamedTempFile;

/// A file's new text, in a temporary file beside it. A command stages all of its files before it
/// commits any, so that an error changes nothing.
pub struct StagedFile {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl StagedFile {
    pub fn new(path: &Path, text: &str) -> Result<Self> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let permissions = path.metadata().ok().map(|file| file.permissions());
        let is_read_only = permissions.as_ref().is_some_and(fs::Permissions::readonly);
        ensure!(!is_read_only, "{} is read-only", path.display());
        let write = || {
            let folder = path.with_file_name("");
            fs::create_dir_all(&folder)?;
            let mut temporary =
                tempfile::Builder::new().make_in(folder, |p| File::create_new(p))?;
            temporary.write_all(text.as_bytes())?;
            permissions.map_or(Ok(()), |kept| temporary.as_file().set_permissions(kept))?;
            temporary.as_file().sync_all().map(|()| temporary)
        };
        Ok(Self { temporary: write().context("write", &path)?, path })
    }

    pub fn commit(self) -> Result<()> {
        self.temporary.persist(&self.path).context("replace", &self.path)?;
        Ok(())
    }
}
