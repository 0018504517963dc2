//! Annotations for GitHub Actions.

use std::env;
use std::path::{Path, PathBuf};

use gpugate_capabilities::Severity;

use super::located::LocatedFinding;
use crate::output::plain;

pub struct Annotator {
    /// The workspace's folder, relative to the repository's root, where GitHub's paths start.
    folder: PathBuf,
}

impl Annotator {
    pub fn from_env(root: &Path) -> Option<Self> {
        env::var_os("GITHUB_ACTIONS").filter(|value| value == "true")?;
        let top = env::var_os("GITHUB_WORKSPACE");
        let folder = top.and_then(|top| root.strip_prefix(top).ok()).unwrap_or(Path::new(""));
        Some(Self { folder: folder.to_owned() })
    }

    pub fn line(&self, at: &LocatedFinding<'_>) -> String {
        let escape = |text: &str| plain(text).replace('%', "%25").replace('\n', "%0A");
        let file = self.folder.join(at.file).to_string_lossy().replace('\\', "/");
        let file = escape(&file).replace(':', "%3A").replace(',', "%2C");
        let level = if at.severity == Severity::Error { "error" } else { "warning" };
        let extent = match at.line == at.end_line {
            true => format!("col={},endColumn={}", at.column, at.end_column),
            false => format!("endLine={}", at.end_line),
        };
        let text = at.hint.map_or(at.message.to_owned(), |hint| format!("{}: {hint}", at.message));
        format!("::{level} file={file},line={},{extent}::{}", at.line, escape(&text))
    }
}
