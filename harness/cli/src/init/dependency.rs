//! Adds one of gpugate's libraries to a user's crate. The libraries and the command must be of one
//! version, so a library comes from where the other does, or else from where this command did.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml_edit::{InlineTable, Item, value};

use super::document::TomlFile;

/// A library that users depend on.
#[derive(Clone, Copy)]
pub struct Dependency {
    /// Its name in the user's manifest.
    key: &'static str,
    package: &'static str,
    /// Its folder in a checkout of gpugate.
    folder: &'static str,
}

pub const RUNNER: Dependency = Dependency { key: "gpugate", package: "gpugate", folder: "runner" };
pub const DROP_IN: Dependency =
    Dependency { key: "test", package: "gpugate-libtest", folder: "libtest" };

/// `.crates2.json`, in which `cargo install` lists each package as `NAME VERSION (SOURCE)`.
#[derive(Deserialize)]
struct CargoInstalls {
    installs: BTreeMap<String, IgnoredAny>,
}

/// A package's manifest, and its workspace's.
struct Manifests<'a> {
    package: &'a TomlFile,
    workspace: &'a TomlFile,
}

impl Dependency {
    /// Adds it to the dev-dependencies unless it is there, and describes what was added.
    pub fn add_to(self, package: &mut TomlFile, workspace: &TomlFile) -> Result<Option<String>> {
        let manifests = Manifests { package, workspace };
        if let Some((entry, _)) = manifests.find(self.key) {
            if self.is(entry) {
                return Ok(None);
            }
            bail!(
                "{}: the dependency `{}` is another package, and {} needs that name: rename it",
                package.path.display(),
                self.key,
                self.package
            );
        }
        let entry = match manifests.inheritable(self.key).is_some_and(|entry| self.is(entry)) {
            true => InlineTable::from_iter([("workspace", true)]),
            false => {
                let renamed = (self.key != self.package).then_some(("package", self.package));
                let mut entry = InlineTable::from_iter(renamed);
                entry.extend(self.source_of_other(&manifests).unwrap_or_else(|| self.own_source()));
                entry.fmt();
                entry
            }
        };
        let addition = format!("the dev-dependency {} = {entry}", self.key);
        package.table(&["dev-dependencies"])?.insert(self.key, value(entry));
        Ok(Some(addition))
    }

    /// Whether `entry`, which stands under this dependency's key, names its package.
    fn is(self, entry: &Item) -> bool {
        entry.get("package").and_then(Item::as_str).unwrap_or(self.key) == self.package
    }

    fn source_of_other(self, manifests: &Manifests<'_>) -> Option<InlineTable> {
        let (entry, file) = [RUNNER, DROP_IN]
            .into_iter()
            .find_map(|other| manifests.find(other.key).filter(|(entry, _)| other.is(entry)))?;
        if let Some(version) = entry.as_str() {
            return Some(InlineTable::from_iter([("version", version)]));
        }
        let keys = ["version", "registry", "git", "rev", "tag", "branch"].into_iter();
        let mut source =
            InlineTable::from_iter(keys.filter_map(|key| Some((key, entry.get(key)?.as_str()?))));
        if let Some(path) = entry.get("path").and_then(Item::as_str) {
            // A path starts at the folder of the manifest that gives it.
            let folder = file.path.parent()?.strip_prefix(manifests.package.path.parent()?);
            let path = folder.unwrap_or(file.path.parent()?).join(path).with_file_name(self.folder);
            source.insert("path", path.to_str()?.into());
        }
        Some(source)
    }

    fn own_source(self) -> InlineTable {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(self.folder);
        if let Some(git) = installed_from().as_deref().and_then(from_git) {
            git
        } else if checkout.join("Cargo.toml").is_file() {
            InlineTable::from_iter([("path", &*checkout.to_string_lossy())])
        } else {
            InlineTable::from_iter([("version", env!("CARGO_PKG_VERSION"))])
        }
    }
}

impl Manifests<'_> {
    /// The entry of the package's dependency `key`, and the file that has its details.
    fn find(&self, key: &str) -> Option<(&Item, &TomlFile)> {
        let tables = ["dev-dependencies", "dev_dependencies", "dependencies"];
        let entry = tables.into_iter().find_map(|table| self.package.get(&[table, key]))?;
        match entry.get("workspace") {
            Some(_) => Some((self.inheritable(key)?, self.workspace)),
            None => Some((entry, self.package)),
        }
    }

    fn inheritable(&self, key: &str) -> Option<&Item> {
        self.workspace.get(&["workspace", "dependencies", key])
    }
}

fn installed_from() -> Option<String> {
    let path = std::env::current_exe().ok()?.parent()?.with_file_name(".crates2.json");
    let installed: CargoInstalls = serde_json::from_slice(&std::fs::read(path).ok()?).ok()?;
    let own = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"), " (");
    let source = |id: &String| Some(id.strip_prefix(own)?.strip_suffix(')')?.to_owned());
    installed.installs.keys().find_map(source)
}

/// Reads `git+URL?branch=NAME#COMMIT`, and pins the dependency to the commit.
fn from_git(source: &str) -> Option<InlineTable> {
    let (url, commit) = source.strip_prefix("git+")?.rsplit_once('#')?;
    Some(InlineTable::from_iter([("git", url.split('?').next()?), ("rev", commit)]))
}
