//! Where a user's crate gets the library from: the same place that this command came from.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toml_edit::InlineTable;

/// `.crates2.json`, in which `cargo install` lists each package as `NAME VERSION (SOURCE)`.
#[derive(Deserialize)]
struct CargoInstalls {
    installs: BTreeMap<String, IgnoredAny>,
}

pub fn source() -> InlineTable {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("runner");
    if let Some(git) = installed_from().as_deref().and_then(from_git) {
        git
    } else if checkout.join("Cargo.toml").is_file() {
        InlineTable::from_iter([("path", &*checkout.to_string_lossy())])
    } else {
        InlineTable::from_iter([("version", env!("CARGO_PKG_VERSION"))])
    }
}

fn installed_from() -> Option<String> {
    let path = std::env::current_exe().ok()?.parent()?.with_file_name(".crates2.json");
    let installed: CargoInstalls = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
    let own = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"), " (");
    let source = |id: &String| Some(id.strip_prefix(own)?.strip_suffix(')')?.to_owned());
    installed.installs.keys().find_map(source)
}

/// Reads `git+URL?branch=NAME#COMMIT`. The dependency is pinned to the commit, since the library
/// and the command must be of one version.
fn from_git(source: &str) -> Option<InlineTable> {
    let (url, commit) = source.strip_prefix("git+")?.rsplit_once('#')?;
    Some(InlineTable::from_iter([("git", url.split('?').next()?), ("rev", commit)]))
}
