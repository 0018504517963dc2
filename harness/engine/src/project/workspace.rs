//! The cargo workspace, and where gpugate's files are in it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gpugate_capabilities::{Diagnostic, Names, did_you_mean};
use gpugate_rules::Lane;
use serde::Deserialize;

use super::machine_file::read_machine_file;
use super::old_runs;
use super::record_file::RecordFile;
use super::settings::Settings;
use super::text_file::TextFile;
use crate::error::{Context, Error, Result};
use crate::files::files_in;
use crate::run::RunId;
use crate::variable;

/// `.config/gpugate.toml`. Paths are relative to the workspace root.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    paths: Paths,
    pub(crate) workers: Workers,
    /// The named conditions.
    pub conditions: Names,
    /// For `nvbug` or a tracker's key, the address of a bug, with `{id}` for its number.
    pub bug_links: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Paths {
    skiplists: Option<toml::Spanned<PathBuf>>,
    machines: Option<PathBuf>,
    output: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Workers {
    /// The variables that tests may leave changed in a worker.
    pub keep_env: Vec<toml::Spanned<String>>,
    /// Whether several workers may share a device under MPS, where a fault reaches them all.
    pub share_under_mps: bool,
}

/// A cargo workspace.
#[derive(Debug, Clone)]
pub struct Workspace {
    /// The folder of its top `Cargo.toml`.
    pub root: PathBuf,
    /// Its settings for gpugate.
    pub config: Config,
}

#[derive(Deserialize)]
struct CargoManifest {
    workspace: Option<CargoWorkspace>,
    package: Option<CargoPackage>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CargoWorkspace {
    members: Vec<PathBuf>,
    exclude: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct CargoPackage {
    workspace: Option<PathBuf>,
}

impl Workspace {
    /// The workspace that holds `folder`, found without cargo, which a GPU runner may lack.
    /// Outside any package, `folder` itself is the root.
    pub fn around(folder: &Path) -> Result<Self> {
        let folder = std::path::absolute(folder).context("find", folder)?;
        let mut packages = folder.ancestors().filter(|f| f.join("Cargo.toml").is_file()).peekable();
        let package = packages.peek().copied().unwrap_or(&folder);
        for candidate in packages {
            let manifest: CargoManifest =
                TextFile::read(&candidate.join("Cargo.toml"), Path::new(""))?.toml()?;
            if let Some(root) = manifest.package.and_then(|package| package.workspace) {
                return Self::at(candidate.join(root));
            }
            let is_in = |paths: &[PathBuf]| {
                paths.iter().any(|path| package.starts_with(candidate.join(path)))
            };
            // To cargo, a member that is named outright beats an exclusion.
            let excludes = |w: &CargoWorkspace| is_in(&w.exclude) && !is_in(&w.members);
            if manifest.workspace.is_some_and(|workspace| !excludes(&workspace)) {
                return Self::at(candidate.to_owned());
            }
        }
        Self::at(package.to_owned())
    }

    /// The workspace whose root is `root`.
    pub fn at(root: PathBuf) -> Result<Self> {
        let path = root.join(".config/gpugate.toml");
        if !path.try_exists().context("read", &path)? {
            return Ok(Self { root, config: Config::default() });
        }
        let source = TextFile::read(&path, &root)?;
        let config: Config = source.toml()?;
        if let Some(folder) = &config.paths.skiplists
            && !root.join(folder.get_ref()).is_dir()
        {
            return Err(source.error(&Diagnostic::new("there is no such folder", folder.span())));
        }
        let is_no_name = |name: &str| name.is_empty() || name.contains(['=', '*', ' ', '\0']);
        if let Some(name) = config.workers.keep_env.iter().find(|it| is_no_name(it.get_ref())) {
            let mistake = Diagnostic::new("this is not a variable's name", name.span());
            return Err(source.error(&mistake.hint("give each name in full, as in \"RUST_LOG\"")));
        }
        Ok(Self { root, config })
    }

    /// The folder of skiplists.
    pub fn skiplists(&self) -> PathBuf {
        let configured = self.config.paths.skiplists.as_ref().map(|path| path.get_ref().as_path());
        self.root.join(configured.unwrap_or(Path::new("skiplists")))
    }

    /// The folder of lanes.
    pub fn machines(&self) -> PathBuf {
        self.root.join(self.config.paths.machines.as_deref().unwrap_or(Path::new("ci/machines")))
    }

    /// The folder of records. A relative `GPUGATE_OUTPUT` starts at the root, as each package's
    /// tests run in a folder of their own.
    pub fn output(&self, settings: &Settings) -> PathBuf {
        self.named_output(settings.output.as_deref()).unwrap_or_else(|| self.usual_output())
    }

    /// The record file for a run that is beginning, in the folder that `GPUGATE_OUTPUT` names or
    /// else the usual one. Old runs are cleared from the default folder, and from no other.
    pub fn new_record_file(&self, run: &RunId) -> PathBuf {
        // Not through `Settings`, since a run that stops on a bad setting is recorded too.
        let variable = variable::read(variable::OUTPUT, str::parse::<PathBuf>).ok().flatten();
        let folder = self.named_output(variable.as_deref()).unwrap_or_else(|| {
            let folder = self.usual_output();
            old_runs::remove(&folder, run);
            folder
        });
        RecordFile::path(&folder, run)
    }

    fn named_output(&self, by_variable: Option<&Path>) -> Option<PathBuf> {
        by_variable.or(self.config.paths.output.as_deref()).map(|path| self.root.join(path))
    }

    /// gpugate's own folder in cargo's target folder.
    pub fn usual_output(&self) -> PathBuf {
        let target = std::env::var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from);
        self.root.join(target).join("gpugate")
    }

    /// The skiplists, in the order of their names.
    pub fn skiplist_files(&self) -> Result<Vec<PathBuf>> {
        files_in(&self.skiplists(), "toml")
    }

    /// Every lane, in the order of their names.
    pub fn lanes(&self) -> Result<Vec<Lane>> {
        let files = files_in(&self.machines(), "json")?;
        files.iter().map(|path| read_machine_file(path, &self.root)).collect()
    }

    /// The lane of this name, for a run that is held to it. Without the skiplists that it was saved
    /// with, plain tests would lose their requirements, and pass on a machine that meets none.
    pub fn lane_for_run(&self, name: &str) -> Result<Lane> {
        let lane = self.lane(name)?;
        let had_skiplists = lane.suite.as_ref().is_some_and(|suite| suite.has_skiplists);
        if had_skiplists && self.skiplist_files()?.is_empty() {
            return Err(Error::Input(format!(
                "lane `{name}` was saved with skiplists, and there are none in {}. Is that folder \
                 missing from this checkout? If they were deleted on purpose, run `gpugate plan \
                 --update-lane {name}`",
                TextFile::name_of(&self.skiplists(), &self.root)
            )));
        }
        Ok(lane)
    }

    /// The lane of this name.
    pub fn lane(&self, name: &str) -> Result<Lane> {
        let files = files_in(&self.machines(), "json")?;
        let names: Vec<&str> = files
            .iter()
            .map(|path| path.file_stem().and_then(|s| s.to_str()).unwrap_or(""))
            .collect();
        if let Some(index) = names.iter().position(|known| *known == name) {
            return read_machine_file(&files[index], &self.root);
        }
        let hint = match names.is_empty() {
            true => format!("save it with `gpugate run --save-lane {name}`"),
            false => did_you_mean(name, &names),
        };
        let folder = TextFile::name_of(&self.machines(), &self.root);
        Err(Error::Input(format!("unknown lane `{name}` in {folder}: {hint}")))
    }
}
