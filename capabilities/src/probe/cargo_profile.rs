//! Reads the fact `build`, which is what cargo tells build scripts in `PROFILE`: `release` for the
//! release profile and those that inherit from it, and `debug` for the rest.

use std::collections::BTreeSet;
use std::env;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::{Reading, Value};

/// The build of the running program, which was compiled together with this crate.
pub fn build_of_this_program() -> Reading {
    match option_env!("GPUGATE_CARGO_PROFILE") {
        Some(word) => Value::Text(word.to_owned()).into(),
        None => Reading::Unreadable("cargo did not build this program".to_owned()),
    }
}

/// The build of another test binary, going by the folder that cargo put it in. nextest's archives
/// keep those folders.
pub fn build_of(binary: &Path, workspace_root: &Path) -> Reading {
    let read = || {
        let binary = std::path::absolute(binary).map_err(|error| error.to_string())?;
        let folder = profile_folder(&binary).ok_or("the binary is not where cargo puts tests")?;
        Profiles::read(workspace_root)?.build_in(folder)
    };
    read().map_or_else(Reading::Unreadable, |build| Value::Text(build.word().to_owned()).into())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum BuildKind {
    Debug,
    Release,
}

impl BuildKind {
    fn word(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Release => "release",
        }
    }
}

/// The name of the folder that is named after the binary's profile.
fn profile_folder(binary: &Path) -> Option<&str> {
    let upwards = binary.parent()?.iter().rev().map(|name| name.to_str().unwrap_or_default());
    match Vec::from_iter(upwards)[..] {
        // Cargo's new layout: PROFILE/build/PACKAGE/HASH/out.
        ["out", _, _, "build", profile, ..] | ["deps" | "examples", profile, ..] => Some(profile),
        _ => None,
    }
}

/// The workspace's manifest and cargo's configuration files, any of which may define profiles.
struct Profiles(Vec<toml::Table>);

impl Profiles {
    fn read(workspace_root: &Path) -> Result<Self, String> {
        let home = env::var_os("CARGO_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(env::home_dir()?.join(".cargo")));
        // Cargo starts a test in its package's folder, and may have been started there itself.
        let package = env::current_dir().unwrap_or_default();
        let folders = package.ancestors().chain(workspace_root.ancestors());
        let configs = folders.map(|folder| folder.join(".cargo")).chain(home);
        let mut files =
            BTreeSet::from_iter(configs.flat_map(|f| [f.join("config.toml"), f.join("config")]));
        files.insert(workspace_root.join("Cargo.toml"));

        // The message leaves the path out, as it goes into records and may hold a user's name.
        let unreadable = || "a file that may define cargo's profiles cannot be read".to_owned();
        let mut tables = Vec::new();
        for file in files {
            match std::fs::read_to_string(file) {
                Ok(text) => tables.push(text.parse().map_err(|_| unreadable())?),
                Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(_) => return Err(unreadable()),
            }
        }
        Ok(Self(tables))
    }

    /// Each profile that `profile` is said to inherit from. Which statement cargo followed depends
    /// on where it was started, and that is not known here.
    fn parents(&self, profile: &str) -> Vec<String> {
        let stated = |file: &toml::Table| {
            Some(file.get("profile")?.get(profile)?.get("inherits")?.as_str()?.to_owned())
        };
        let variable =
            format!("CARGO_PROFILE_{}_INHERITS", profile.to_uppercase().replace('-', "_"));
        let parents = Vec::from_iter(self.0.iter().filter_map(stated).chain(env::var(variable)));
        match profile {
            "test" if parents.is_empty() => vec!["dev".to_owned()],
            "bench" if parents.is_empty() => vec!["release".to_owned()],
            _ => parents,
        }
    }

    /// The build of the binaries in a profile's folder, if every way to get there gives the same.
    fn build_in(&self, folder: &str) -> Result<BuildKind, String> {
        let mut pending = match folder {
            "debug" => vec!["dev".to_owned(), "test".to_owned()],
            "release" => vec!["release".to_owned(), "bench".to_owned()],
            custom => vec![custom.to_owned()],
        };
        let (mut seen, mut builds) = (BTreeSet::new(), BTreeSet::new());
        while let Some(profile) = pending.pop() {
            match profile.as_str() {
                "dev" => builds.extend([BuildKind::Debug]),
                "release" => builds.extend([BuildKind::Release]),
                _ if !seen.insert(profile.clone()) => {}
                _ => match self.parents(&profile) {
                    parents if parents.is_empty() => {
                        return Err(format!(
                            "neither Cargo.toml nor cargo's configuration defines the profile `{profile}`"
                        ));
                    }
                    parents => pending.extend(parents),
                },
            }
        }
        match Vec::from_iter(builds)[..] {
            [build] => Ok(build),
            _ => Err(format!(
                "the profiles' `inherits` leave it open whether cargo's folder `{folder}` holds \
                 debug or release builds"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_profile_is_found_in_each_of_cargos_layouts() {
        for (binary, expected) in [
            ("/w/target/debug/deps/a-1", Some("debug")),
            ("/release/target/x86_64-unknown-linux-gnu/ci/examples/a-1", Some("ci")),
            ("/w/target/release/build/debug/d7fa457215b4d040/out/a-1", Some("release")),
            ("/build/w/target/debug/deps/a-1", Some("debug")),
            ("/w/target/release/copies/a-1", None),
            ("/opt/release/a-1", None),
        ] {
            assert_eq!(profile_folder(binary.as_ref()), expected, "{binary}");
        }
    }

    #[test]
    fn a_build_is_known_only_if_every_statement_agrees() {
        let build = |folder, files: &[&str]| {
            Profiles(files.iter().map(|text| text.parse().unwrap()).collect()).build_in(folder).ok()
        };
        let chain = "profile = { a.inherits = 'b', b.inherits = 'bench' }";
        assert_eq!(build("debug", &[]), Some(BuildKind::Debug));
        assert_eq!(build("release", &[]), Some(BuildKind::Release));
        assert_eq!(build("a", &[chain]), Some(BuildKind::Release));
        assert_eq!(build("a", &["profile.a.inherits = 'test'"]), Some(BuildKind::Debug));
        assert_eq!(
            build("a", &[chain, "profile.a.inherits = 'release'"]),
            Some(BuildKind::Release)
        );
        assert_eq!(build("a", &[chain, "profile.a.inherits = 'dev'"]), None);
        assert_eq!(build("a", &[]), None);
        assert_eq!(build("a", &["profile.a.inherits = 'a'"]), None);
        assert_eq!(build("debug", &["profile.test.inherits = 'release'"]), None);
        assert_eq!(build("release", &["profile.bench.inherits = 'dev'"]), None);
    }
}
