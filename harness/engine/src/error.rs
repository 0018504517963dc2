//! The errors that stop a run before any test.

use std::path::{Path, PathBuf};

use gpugate_rules::BinaryId;

/// Something that a person must mend. Each says what, where and, if it can, how.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refused something.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was tried.
        action: &'static str,
        /// On what.
        path: PathBuf,
        /// Why it failed.
        cause: std::io::Error,
    },
    /// An environment variable has a value that cannot be used.
    #[error("{name}={value:?}: {problem}")]
    Variable {
        /// The variable.
        name: String,
        /// Its value.
        value: String,
        /// What is wrong with it.
        problem: String,
    },
    /// A test binary that knows nothing of gpugate failed when it was asked for its tests.
    #[error(
        "{binary} {ended} when asked to list its tests:\n{output}\nIf it cannot even start without \
         a GPU, skip it whole: add a `[[require]]` with `binary = \"{binary}\"`, `tests = [\"*\"]` \
         and `gpus = 1`"
    )]
    ListingFailed {
        /// The binary.
        binary: BinaryId,
        /// How it ended.
        ended: String,
        /// What it printed on standard error.
        output: String,
    },
    /// A custom harness printed something other than a list of tests.
    #[error(
        "{binary} does not list its tests as nextest asks of a custom harness: it printed {line:?}"
    )]
    NotAListing {
        /// The binary.
        binary: BinaryId,
        /// The first line that names no test.
        line: String,
    },
    /// A file or a marker says something that cannot be used.
    #[error("{0}")]
    Input(String),
}

/// A result with this crate's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Says what an I/O error was about.
pub trait Context<T> {
    /// The error, as a failure to do `action` to `path`.
    fn context(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> Context<T> for Result<T, E> {
    fn context(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { action, path: path.to_owned(), cause: cause.into() })
    }
}
