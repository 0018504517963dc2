//! Keeps the default folder of records from growing for ever.

use std::cmp::Reverse;
use std::path::Path;

use super::record_file::RecordFile;
use crate::files::files_in;
use crate::run::RunId;

/// How many runs stay, with the one that is beginning.
const KEPT_RUNS: usize = 50;

/// Deletes the oldest runs in `folder` to make room for `new`. A file that a user has named stays,
/// and so does everything if the folder is a link to one of theirs.
pub(super) fn remove(folder: &Path, new: &RunId) {
    if folder.is_symlink() || RecordFile::path(folder, new).exists() {
        return;
    }
    let mut files = files_in(folder, RecordFile::EXTENSION).unwrap_or_default();
    files.retain(|file| file.file_stem().and_then(|stem| stem.to_str()).is_some_and(is_run_id));
    files.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|it| it.modified()).ok()));
    for old in files.iter().skip(KEPT_RUNS - 1) {
        // A file that cannot be deleted harms no run.
        std::fs::remove_file(old).ok();
    }
}

/// Whether `name` has the shape of an id from gpugate, nextest or `cargo test`.
fn is_run_id(name: &str) -> bool {
    const SHAPES: [&str; 3] = [
        "####-##-##T######Z-########",
        "########-####-####-####-############",
        "cargo-################",
    ];
    let fits = |(shape, byte): (u8, u8)| shape == byte || shape == b'#' && byte.is_ascii_hexdigit();
    SHAPES
        .iter()
        .any(|shape| shape.len() == name.len() && shape.bytes().zip(name.bytes()).all(fits))
}
