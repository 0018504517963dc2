//! Text files that people write, and errors that point into them.

use std::path::Path;
use std::sync::Arc;

use gpugate_capabilities::{Diagnostic, Severity};

use crate::{Context, Error, Result};

/// The largest machine file or configuration that is read.
const MAX_FILE_SIZE: u64 = 64 << 20;

/// A file's text, and the name that messages give it.
#[derive(Debug, Clone)]
pub struct TextFile {
    /// The file's name in messages.
    pub name: Arc<str>,
    /// Its text, with its byte-order mark and line ends as they are.
    pub text: String,
}

impl TextFile {
    /// How messages name the file at `path`: relative to `root`, if it is below that.
    pub fn name_of(path: &Path, root: &Path) -> Arc<str> {
        path.strip_prefix(root).unwrap_or(path).to_string_lossy().replace('\\', "/").into()
    }

    /// Reads the file at `path`.
    pub fn read(path: &Path, root: &Path) -> Result<Self> {
        let name = Self::name_of(path, root);
        if path.metadata().context("read", path)?.len() > MAX_FILE_SIZE {
            let limit = MAX_FILE_SIZE >> 20;
            return Err(Error::Input(format!("{name} is larger than the limit of {limit} MiB")));
        }
        let text = String::from_utf8(std::fs::read(path).context("read", path)?);
        let text =
            text.map_err(|_| Error::Input(format!("{name} is not UTF-8: save it as UTF-8")))?;
        Ok(Self { name, text })
    }

    /// The error that shows `diagnostic` in this file.
    pub fn error(&self, diagnostic: &Diagnostic) -> Error {
        let rendered = diagnostic.render(Severity::Error, &self.name, &self.text);
        Error::Input(rendered.trim_start_matches("error: ").to_owned())
    }

    /// Where each of its lines starts.
    pub fn line_starts(&self) -> Vec<usize> {
        [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect()
    }

    /// Reads the text as TOML.
    pub fn toml<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| self.error(&toml_diagnostic(&error, &self.text)))
    }
}

pub(crate) fn toml_diagnostic(error: &toml::de::Error, text: &str) -> Diagnostic {
    let span = error.span().unwrap_or(0..0);
    let start = text[..text.floor_char_boundary(span.start)].rfind('\n').map_or(0, |at| at + 1);
    let line = text[start..].lines().next().unwrap_or_default();
    let hint = if line.starts_with("<<<<<<<") {
        Some("this is a merge conflict: resolve it")
    } else if line.starts_with("```") {
        Some("this is a Markdown fence: delete it")
    } else if line.contains(['“', '”', '‘', '’']) {
        Some("use straight quotes")
    } else if line.contains(['\u{a0}', '\u{200b}']) {
        Some("this line holds a no-break or zero-width space: type it again")
    } else {
        None
    };
    Diagnostic { message: error.message().trim().to_owned(), span, hint: hint.map(str::to_owned) }
}
