//! The workspace that a command works on.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use gpugate_engine::{Settings, Workspace};
use gpugate_rules::Lane;

pub struct Project {
    pub workspace: Workspace,
    pub settings: Settings,
    /// The `Cargo.toml` that the user named, for cargo.
    pub manifest_path: Option<PathBuf>,
    /// Where the search for the workspace began.
    start: PathBuf,
}

impl Project {
    pub fn find(manifest_path: Option<&Path>) -> anyhow::Result<Self> {
        let manifest_path = manifest_path.map(std::path::absolute).transpose()?;
        let folder = match &manifest_path {
            Some(path) => {
                ensure!(path.is_file(), "--manifest-path: there is no file {}", path.display());
                path.with_file_name("")
            }
            None => std::env::current_dir().context("cannot find the current folder")?,
        };
        Ok(Self { manifest_path, ..Self::around(&folder)? })
    }

    pub fn around(folder: &Path) -> anyhow::Result<Self> {
        let (workspace, settings) = (Workspace::around(folder)?, Settings::from_env()?);
        Ok(Self { workspace, settings, manifest_path: None, start: folder.to_owned() })
    }

    /// The folder of the `Cargo.toml` that cargo starts from, if there is one.
    pub fn package_folder(&self) -> Option<&Path> {
        self.start.ancestors().find(|folder| folder.join("Cargo.toml").is_file())
    }

    /// Refuses a folder that is in no cargo package.
    pub fn require_package(&self) -> anyhow::Result<()> {
        ensure!(
            self.package_folder().is_some(),
            "there is no Cargo.toml in this folder or above it: name one with --manifest-path"
        );
        Ok(())
    }

    /// Passes `--manifest-path` on to cargo or nextest, if the user gave it.
    pub fn name_manifest(&self, command: &mut Command) {
        if let Some(path) = &self.manifest_path {
            command.arg("--manifest-path").arg(path);
        }
    }

    /// Every lane, for a check that would mean nothing without one.
    pub fn all_lanes(&self) -> anyhow::Result<Vec<Lane>> {
        let (lanes, folder) = (self.workspace.lanes()?, self.workspace.machines());
        ensure!(
            !lanes.is_empty(),
            "there are no lanes in {}: save one with `gpugate run --save-lane NAME`",
            folder.display()
        );
        Ok(lanes)
    }
}
