//! Writes records.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use gpugate_rules::Record;

use super::private_paths::hide_private_paths;
use crate::{Context, Result, RunId};

/// A run's record file, to which any number of processes append.
#[derive(Debug)]
pub struct RecordFile {
    file: File,
    path: PathBuf,
}

impl RecordFile {
    /// The extension of record files.
    pub const EXTENSION: &str = "jsonl";

    /// The record file of `run` in the `output` folder.
    pub fn path(output: &Path, run: &RunId) -> PathBuf {
        output.join(format!("{}.{}", run.id, Self::EXTENSION))
    }

    /// Opens the file at `path`, making it and its folder if need be.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            File::options().create(true).append(true).open(path)
        };
        let file = open().context("write records (GPUGATE_OUTPUT moves them) to", path)?;
        Ok(Self { file, path: path.to_owned() })
    }

    /// Appends the records in one write, so that those of two processes never mix.
    pub fn append(&self, records: impl IntoIterator<Item = Record>) -> Result<()> {
        let mut lines = Vec::new();
        for mut record in records {
            hide_private_paths(&mut record);
            serde_json::to_writer(&mut lines, &record).context("write records to", &self.path)?;
            lines.push(b'\n');
        }
        (&self.file).write_all(&lines).context("write records to", &self.path)
    }
}
