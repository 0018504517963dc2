//! Examples and doctests, which a build has only if it is asked for them.

use anyhow::{Context, Result, ensure};
use gpugate_engine::{ForeignBinary, ForeignKind};

use super::binary::Binary;
use super::build::Build;
use super::cargo::{self, CargoOutput, Metadata};
use super::doctests;
use super::flavour::Flavour;
use crate::arguments::OptionRole;
use crate::output;
use crate::process::capture_aloud;
use crate::project::Project;

/// The kinds of test that nextest does not run by itself.
#[derive(Debug, Default, Clone, clap::Args)]
#[command(about = None)]
pub struct Extras {
    /// Also the doctests
    #[arg(long, conflicts_with = "archive_file")]
    pub doc: bool,
    /// Also each example, as one test that its exit code judges
    #[arg(long, conflicts_with = "archive_file")]
    pub examples: bool,
    /// Also this example
    #[arg(long, value_name = "NAME", conflicts_with_all = ["archive_file", "examples"])]
    pub example: Vec<String>,
}

impl Extras {
    pub const ALL: Self = Self { doc: true, examples: true, example: Vec::new() };

    pub fn add_to(&self, build: &mut Build, project: &Project) -> Result<()> {
        let wants_examples = self.examples || !self.example.is_empty();
        if !self.doc && !wants_examples {
            return Ok(());
        }
        ensure!(
            !build.arguments.has(OptionRole::Archive),
            "an archive holds no doctests and no examples: drop --doc and --examples"
        );
        let metadata = Metadata::of(project)?;
        if wants_examples {
            let examples = self.build_examples(build, project, &metadata)?;
            build.binaries.extend(examples);
        }
        if self.doc {
            let doctests = doctests::find(build, project, &metadata)?;
            build.binaries.extend(doctests);
            build.doctests_left_out.clear();
        }
        build.binaries.sort_by_key(|binary| binary.target.id());
        Ok(())
    }

    fn build_examples(
        &self,
        build: &Build,
        project: &Project,
        metadata: &Metadata,
    ) -> Result<Vec<Binary>> {
        let mut cargo = cargo::command(project, "build");
        cargo.args(build.arguments.for_cargo(&[OptionRole::Package, OptionRole::Build]));
        cargo.args(build.arguments.profile().is_none().then_some("--profile=test"));
        cargo.args(self.examples.then_some("--examples"));
        cargo.args(self.example.iter().map(|name| format!("--example={name}")));
        cargo.arg(cargo::JSON);
        let built = CargoOutput::read(&capture_aloud(cargo).context("cannot build the examples")?)?;

        let mut examples = Vec::new();
        for artifact in built.artifacts.into_iter().filter(|it| it.target.is_example()) {
            let Some(program) = artifact.executable else { continue };
            let target = metadata.package(&artifact.package_id)?.target(&artifact.target);
            let (binary, package_folder) = (target.id(), target.folder.clone());
            // Cargo has built it as a test target already. Without a harness, that is its `main`.
            if let Some(tested) = build.binaries.iter().find(|it| it.target.id() == binary) {
                if matches!(Flavour::of(&tested.path)?, Flavour::Libtest | Flavour::Gpugate) {
                    output::note(&format!(
                        "{binary} is a test target, so its tests run and its `main` does not"
                    ));
                }
                continue;
            }
            let (runner, kind) = (Vec::new(), ForeignKind::Program);
            let tests = ForeignBinary { program, runner, binary, package_folder, kind };
            examples.push(Binary::describing(target, &tests, build.scratch.path())?);
        }
        Ok(examples)
    }
}
