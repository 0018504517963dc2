//! The id that nextest would give a test binary, worked out without nextest or cargo.

use std::path::{Path, PathBuf};

use gpugate_rules::BinaryId;
use serde::Deserialize;

use super::text_file::TextFile;

#[derive(Default, Deserialize)]
#[serde(default)]
struct PackageManifest {
    package: Declared,
    lib: Option<Declared>,
    bin: Vec<Declared>,
    test: Vec<Declared>,
    example: Vec<Declared>,
    bench: Vec<Declared>,
}

#[derive(Default, Deserialize)]
struct Declared {
    name: Option<String>,
    path: Option<PathBuf>,
}

/// What is known of how a test binary was built.
#[derive(Debug, Clone, Copy)]
pub struct BuiltFrom<'a> {
    /// The folder of its package.
    pub package_folder: &'a Path,
    /// The name of its package, for where the package's manifest is not at hand.
    pub package: Option<&'a str>,
    /// Its crate's name, in which cargo has replaced any `-` by `_`.
    pub crate_name: &'a str,
    /// Its crate's root file, from any folder above the package.
    pub root_file: Option<&'a Path>,
}

/// The crate of a test binary, which cargo names `CRATE-HASH`. What `cargo run` and doctests start
/// has no hash.
pub fn crate_of(program: &Path) -> Option<&str> {
    let (name, hash) = program.file_stem()?.to_str()?.rsplit_once('-')?;
    (hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(name)
}

/// The files that `program` was compiled from, its root first. Relative ones start at the
/// workspace's root. An archive does not say.
pub fn sources_of(program: &Path) -> Vec<PathBuf> {
    let rules = std::fs::read_to_string(program.with_extension("d")).unwrap_or_default();
    let files = rules.lines().filter(|line| !line.starts_with('#'));
    files.filter_map(|line| Some(line.strip_suffix(':')?.replace("\\ ", " ").into())).collect()
}

impl BuiltFrom<'_> {
    /// The binary's id: nextest's own if that is running it, and else the one that it would give.
    pub fn binary_id(&self) -> BinaryId {
        // Under `cargo test` inside a nextest test, the variable is the outer test's.
        let running = std::env::var("CARGO_PKG_NAME").ok();
        let is_ours = |id: &String| id.split("::").next() == self.package.or(running.as_deref());
        if let Some(id) = std::env::var("NEXTEST_BINARY_ID").ok().filter(is_ours) {
            return id.as_str().into();
        }
        let file = TextFile::read(&self.package_folder.join("Cargo.toml"), Path::new(""));
        self.id_in(&file.and_then(|file| file.toml()).unwrap_or_default()).as_str().into()
    }

    fn id_in(&self, manifest: &PackageManifest) -> String {
        let package = self.package.or(manifest.package.name.as_deref()).unwrap_or(self.crate_name);
        let is_named = |name: &str| name.replace('-', "_") == self.crate_name;
        let is_root = |path: &Path| {
            self.root_file.is_none_or(|root| root.ends_with(path.strip_prefix(".").unwrap_or(path)))
        };
        let lib = manifest.lib.as_ref();
        if is_named(lib.and_then(|lib| lib.name.as_deref()).unwrap_or(package))
            && is_root(lib.and_then(|lib| lib.path.as_deref()).unwrap_or("src/lib.rs".as_ref()))
        {
            return package.to_owned();
        }
        if is_named(package) && is_root("src/main.rs".as_ref()) {
            return format!("{package}::bin/{package}");
        }
        // A target that cargo has found by itself is named after its file, or that file's folder.
        let stems = self.root_file.iter().flat_map(|root| root.ancestors().take(2));
        let found = stems.filter_map(|path| path.file_stem()?.to_str()).find(|stem| is_named(stem));
        let kinds = [
            (&manifest.test, "tests", ""),
            (&manifest.bin, "src/bin", "bin/"),
            (&manifest.example, "examples", "example/"),
            (&manifest.bench, "benches", "bench/"),
        ];
        for (declared, folder, prefix) in kinds {
            let declared = declared.iter().find(|it| it.name.as_deref().is_some_and(is_named));
            let Some(name) = declared.and_then(|it| it.name.as_deref()).or(found) else { continue };
            let usual = [format!("{folder}/{name}.rs"), format!("{folder}/{name}/main.rs")];
            let is_this = match declared.and_then(|it| it.path.as_deref()) {
                Some(path) => is_root(path),
                None => usual.iter().any(|path| is_root(path.as_ref())),
            };
            if is_this {
                return format!("{package}::{prefix}{name}");
            }
        }
        format!("{package}::{}", found.unwrap_or(self.crate_name))
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::BuiltFrom;

    #[test]
    fn ids_are_those_that_nextest_gives() {
        let manifest = toml::from_str(
            "package.name = 'my-pkg'\n\
             test = [{ name = 'far-away', path = './checks/all.rs' }]\n\
             bench = [{ name = 'timed' }]\n",
        );
        for (crate_name, root_file, id) in [
            ("my_pkg", Some("member/src/lib.rs"), "my-pkg"),
            ("my_pkg", None, "my-pkg"),
            ("my_pkg", Some("src/main.rs"), "my-pkg::bin/my-pkg"),
            ("my_pkg", Some("tests/my-pkg.rs"), "my-pkg::my-pkg"),
            ("a_tool", Some("src/bin/a-tool/main.rs"), "my-pkg::bin/a-tool"),
            ("far_away", Some("checks/all.rs"), "my-pkg::far-away"),
            ("ex", Some("examples/ex.rs"), "my-pkg::example/ex"),
            ("timed", Some("benches/timed.rs"), "my-pkg::bench/timed"),
            ("timed", Some("tests/timed.rs"), "my-pkg::timed"),
            ("other", None, "my-pkg::other"),
        ] {
            let (package_folder, root_file) = (Path::new(""), root_file.map(Path::new));
            let built = BuiltFrom { package_folder, package: None, crate_name, root_file };
            assert_eq!(built.id_in(manifest.as_ref().unwrap()), id, "{root_file:?}");
        }
    }
}
