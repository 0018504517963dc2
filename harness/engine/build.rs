//! Digests the source that reads skiplists, so that no build trusts an index from another. The
//! version alone does not tell two commits of a git or path dependency apart.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{fs, io};

/// This crate and those below it, as a checkout and as `cargo vendor` lay them out.
const FOLDERS: [&str; 5] = [
    "src",
    "../rules/src",
    "../../capabilities/src",
    "../gpugate-rules/src",
    "../gpugate-capabilities/src",
];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in FOLDERS.map(Path::new).into_iter().filter(|folder| folder.is_dir()) {
        println!("cargo::rerun-if-changed={}", folder.display());
        hash_folder(folder, &mut hasher)?;
    }
    println!("cargo::rustc-env=GPUGATE_SOURCE_DIGEST={:016x}", hasher.finish());
    Ok(())
}

fn hash_folder(folder: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    let mut paths = Vec::from_iter(folder.read_dir()?.flatten().map(|entry| entry.path()));
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash_folder(&path, hasher)?;
        } else if path.is_file() {
            fs::read(path)?.hash(hasher);
        }
    }
    Ok(())
}
