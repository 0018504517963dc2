//! Test binaries that are ready to run, and asking them for their tests.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use gpugate_capabilities::probe::Prober;
use gpugate_engine::sys::LIBRARY_PATH;
use gpugate_engine::{
    Error, ForeignBinary, ForeignKind, RunPath, Workspace, lists, prober_for, unlisted_manifest,
    variable,
};
use gpugate_rules::Manifest;
use tempfile::TempDir;

use super::binary::{Binary, read_description};
use super::cargo_config::CargoConfig;
use super::flavour::Flavour;
use crate::arguments::Arguments;
use crate::parallel;
use crate::process::capture;

pub struct Build {
    /// In the order of their ids.
    pub binaries: Vec<Binary>,
    pub config: CargoConfig,
    /// What chose and built them.
    pub arguments: Arguments,
    /// The packages with a library that may have doctests, as far as those were left out.
    pub doctests_left_out: Vec<String>,
    /// Holds an archive's files, and what is written about the build.
    pub scratch: TempDir,
    /// Where they find the shared libraries that were built with them.
    library_path: OsString,
}

impl Build {
    pub(super) fn new(
        mut binaries: Vec<Binary>,
        (config, arguments): (CargoConfig, &Arguments),
        mut libraries: Vec<PathBuf>,
        scratch: TempDir,
    ) -> Result<Self> {
        binaries.sort_by_key(|binary| binary.target.id());
        let configured = config.variables.iter().find(|(name, _)| name == LIBRARY_PATH);
        let inherited = configured.map(|it| it.1.clone()).or(std::env::var_os(LIBRARY_PATH));
        libraries.extend(inherited.iter().flat_map(std::env::split_paths));
        let (library_path, arguments) = (std::env::join_paths(libraries)?, arguments.clone());
        Ok(Self {
            binaries,
            config,
            arguments,
            doctests_left_out: Vec::new(),
            scratch,
            library_path,
        })
    }

    /// What `ask` says of each binary, in their order.
    pub fn each<T: Send>(&self, ask: impl Fn(&Binary) -> Result<T> + Sync) -> Result<Vec<T>> {
        let ask = |binary: &Binary| {
            ask(binary).with_context(|| format!("cannot list {}", binary.target.id()))
        };
        parallel::map("Listing test binaries", &self.binaries, ask).into_iter().collect()
    }

    /// A prober that has the tests' variables, and finds every library that one of them would.
    pub fn prober(&self, limit: Duration) -> Prober {
        let programs = Vec::from_iter(self.binaries.iter().map(Binary::program));
        let run_path = RunPath::of(programs.iter().map(PathBuf::as_path));
        let (variables, library_path) = (self.config.variables.clone(), self.library_path.clone());
        let imitate = move |child: &mut Command| {
            run_path.apply(child.envs(variables.iter().cloned()).env(LIBRARY_PATH, &library_path));
        };
        prober_for(imitate, limit)
    }

    /// The binary behind the user's runner, as one that takes libtest's arguments.
    pub fn behind_runner(&self, binary: &Binary) -> ForeignBinary {
        let runner = (!binary.target.is_for_host()).then(|| self.config.runner.words.clone());
        ForeignBinary {
            program: binary.path.clone(),
            runner: runner.unwrap_or_default(),
            binary: binary.target.id(),
            package_folder: binary.target.folder.clone(),
            kind: ForeignKind::Libtest,
        }
    }

    /// The command that starts a binary as cargo would.
    pub fn command(&self, binary: &ForeignBinary) -> Command {
        let mut command = binary.command();
        command.envs(self.config.variables.iter().cloned());
        command.current_dir(&binary.package_folder).env(LIBRARY_PATH, &self.library_path);
        command.env("CARGO_MANIFEST_DIR", &binary.package_folder).stdin(Stdio::null());
        command.env("CARGO_PKG_NAME", binary.binary.0.split("::").next().unwrap_or_default());
        command
    }

    /// The command that starts a binary as nextest would, through `gpugate wrap`.
    pub fn wrapped_command(&self, binary: &ForeignBinary) -> Result<Command> {
        let mut wrapped = binary.clone();
        wrapped.runner.splice(..0, [std::env::current_exe()?.into(), "wrap".into()]);
        let mut command = self.command(&wrapped);
        command.env("NEXTEST_BINARY_ID", &*binary.binary.0);
        Ok(command)
    }

    /// The manifest of each binary that can be gated.
    pub fn manifests(&self) -> Result<Vec<Option<Manifest>>> {
        self.each(|binary| self.manifest(binary, Flavour::of(&binary.path)?))
    }

    /// A binary's manifest, if it can be gated. For one that crashes, and that an entry can skip
    /// whole, it is a [stand-in](unlisted_manifest).
    pub fn manifest(&self, binary: &Binary, flavour: Flavour) -> Result<Option<Manifest>> {
        let started = self.behind_runner(binary);
        if flavour == Flavour::Gpugate {
            let manifest = self.ask_for_manifest(self.command(&started))?;
            return Ok(Some(Manifest { binary: started.binary, ..manifest }));
        }
        let foreign = match (read_description(&binary.path)?, flavour.kind(&started.binary)) {
            (Some(described), _) => described,
            (None, Some(kind)) => ForeignBinary { kind, ..started },
            (None, None) => return Ok(None),
        };
        let stand_in = unlisted_manifest(&foreign.binary);
        match foreign.read_manifest(|| self.command(&foreign)) {
            Ok(manifest) if manifest.tests.is_empty() && flavour == Flavour::Custom => Ok(None),
            Err(Error::NotAListing { .. }) => Ok(None),
            Err(Error::ListingFailed { .. })
                if is_named_in_a_list(&stand_in, &foreign.package_folder)? =>
            {
                Ok(Some(stand_in))
            }
            listed => Ok(Some(listed?)),
        }
    }

    fn ask_for_manifest(&self, mut command: Command) -> Result<Manifest> {
        let folder = TempDir::new_in(&self.scratch)?;
        let file = folder.path().join("manifest.json");
        command.env(variable::MANIFEST, &file).args(["--list", "--format", "terse"]);
        capture(command)?;
        let json = std::fs::read(&file).context("it wrote no manifest")?;
        serde_json::from_slice(&json).context("use one version of gpugate and of its command")
    }
}

/// Whether an entry in the workspace around `folder` names any of these tests.
pub fn is_named_in_a_list(manifest: &Manifest, folder: &Path) -> Result<bool> {
    let skiplist = lists::load(&Workspace::around(folder)?)?;
    Ok(manifest.tests.iter().any(|test| !skiplist.matches(&manifest.binary, test).is_empty()))
}

pub fn scratch() -> Result<TempDir> {
    TempDir::with_prefix("gpugate-").context("cannot make a temporary folder")
}
