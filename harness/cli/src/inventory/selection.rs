//! The options that choose which test binaries a command looks at.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::build::Build;
use super::extras::Extras;
use super::{cargo, nextest};
use crate::arguments::Arguments;
use crate::project::Project;

/// Which test binaries to build, in cargo's words.
#[derive(Debug, Default, clap::Args)]
#[command(about = None, next_help_heading = "Test binaries")]
pub struct CargoSelection {
    /// Only this package
    #[arg(short, long, value_name = "SPEC")]
    pub package: Vec<String>,
    /// Every package of the workspace
    #[arg(long)]
    pub workspace: bool,
    /// Leave this package out of --workspace
    #[arg(long, value_name = "SPEC", requires = "workspace")]
    pub exclude: Vec<String>,
    /// Only the library's unit tests
    #[arg(long)]
    pub lib: bool,
    /// Only this test target
    #[arg(long, value_name = "NAME")]
    pub test: Vec<String>,
    #[command(flatten)]
    pub extras: Extras,
    /// Features to turn on
    #[arg(short = 'F', long)]
    pub features: Vec<String>,
    /// Turn every feature on
    #[arg(long)]
    pub all_features: bool,
    /// Turn the default features off
    #[arg(long)]
    pub no_default_features: bool,
    /// Build with the release profile
    #[arg(long)]
    pub release: bool,
    /// Build for this target
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// Build nothing, and take the binaries from this nextest archive
    #[arg(long, value_name = "FILE", conflicts_with_all = [
        "package", "workspace", "lib", "test", "features", "all_features", "no_default_features",
        "release", "target",
    ])]
    pub archive_file: Option<PathBuf>,
}

impl CargoSelection {
    /// The selected test binaries.
    pub fn build(&self, project: &Project) -> Result<Build> {
        let arguments = Arguments::parse(self.arguments())?;
        if self.archive_file.is_some() {
            return Ok(nextest::build(project, &arguments, &self.extras)?.0);
        }
        let mut build = cargo::build(project, &arguments)?;
        self.extras.add_to(&mut build, project)?;
        Ok(build)
    }

    /// The same without the extras, as arguments for nextest.
    pub fn arguments(&self) -> Vec<OsString> {
        let switches = [
            ("--workspace", self.workspace),
            ("--lib", self.lib),
            ("--all-features", self.all_features),
            ("--no-default-features", self.no_default_features),
            ("--release", self.release),
        ];
        let options = [
            ("--package", &self.package[..]),
            ("--exclude", &self.exclude),
            ("--test", &self.test),
            ("--features", &self.features),
            ("--target", self.target.as_slice()),
        ];
        let mut words = Vec::from_iter(switches.iter().filter(|s| s.1).map(|s| s.0.into()));
        for (name, values) in options {
            words.extend(values.iter().flat_map(|value| [name.into(), value.into()]));
        }
        words.extend(self.archive_file.iter().flat_map(|f| ["--archive-file".into(), f.into()]));
        words
    }
}
