//! A build, made ready for the tests to run in one run.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;
use gpugate_engine::{RunFolder, variable};
use gpugate_rules::{BinaryId, TestSet};

use crate::inventory::{Binary, Build, Flavour};
use crate::records::RunRecords;
use crate::{words, wrap};

/// What every process of a run is told.
pub type RunVariables = Vec<(String, OsString)>;

pub struct Stage {
    pub build: Build,
    /// One for each binary.
    flavours: Vec<Flavour>,
    /// The binaries that will keep records of their tests.
    pub gated: BTreeSet<BinaryId>,
    /// An option that cargo or nextest needs to start `gpugate wrap`.
    pub runner_option: Option<String>,
    variables: RunVariables,
}

/// What starts the test binaries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TestRunner {
    Nextest,
    CargoTest,
}

/// The tests that a run's filters and shard pick.
#[derive(Debug, Default)]
pub struct Selection {
    /// Of every binary, with the skipped ones.
    pub tests: TestSet,
    /// Whether anything but the shard left tests out.
    pub is_filtered: bool,
    /// Whether the filters picked tests that fell to other shards.
    pub others_have_some: bool,
}

impl Stage {
    pub fn new(
        build: Build,
        runner: TestRunner,
        folder: Option<&RunFolder>,
        mut variables: RunVariables,
    ) -> Result<Self> {
        let surveyed = build.each(|binary| {
            let flavour = Flavour::shared(&binary.path, folder)?;
            let needs_wrapping = match flavour {
                Flavour::Gpugate => false,
                // nextest will ask it for its tests anyway.
                Flavour::Unknown if runner == TestRunner::Nextest => true,
                _ => build.manifest(binary, flavour)?.is_some_and(|it| !it.tests.is_empty()),
            };
            Ok((flavour, needs_wrapping))
        })?;
        let mut runner_option = None;
        // A workspace whose tests are all on gpugate is spared the extra start for each.
        if surveyed.iter().any(|(_, needs_wrapping)| *needs_wrapping) {
            let interposition = wrap::interpose(&build.config.runner)?;
            variables.extend(interposition.variables);
            runner_option = interposition.option;
        }
        let gated = build.binaries.iter().zip(&surveyed).filter(|(binary, (flavour, wrapped))| {
            *flavour == Flavour::Gpugate || *wrapped && !binary.target.is_for_host()
        });
        let gated = gated.map(|(binary, _)| binary.target.id()).collect();
        let flavours = surveyed.into_iter().map(|(flavour, _)| flavour).collect();
        Ok(Self { build, flavours, gated, runner_option, variables })
    }

    /// Says which tests `run` has left out or has not gated, though no filter asked for that.
    pub fn caveats(&self, run: &RunRecords) -> Vec<String> {
        let own_harness = self.binaries(Flavour::Custom).chain(self.binaries(Flavour::Unknown));
        let ungated = own_harness.map(|binary| binary.target.id()).filter(|id| {
            !self.gated.contains(id) || run.tests.get(id).is_some_and(|tests| tests.is_empty())
        });
        let mut caveats = Vec::from_iter(ungated.map(|id| {
            format!(
                "{id} is not gated or counted, as its harness does not list any test for \
                 `--list --format terse`"
            )
        }));
        let packages = &self.build.doctests_left_out;
        if !packages.is_empty() && self.build.arguments.is_whole() {
            let packages = words::first_few(packages, 3);
            caveats.push(format!("any doctests of {packages} were left out: `--doc` runs them"));
        }
        caveats
    }

    pub fn binaries(&self, flavour: Flavour) -> impl Iterator<Item = &Binary> {
        let all = self.build.binaries.iter().zip(&self.flavours);
        all.filter(move |(_, its)| **its == flavour).map(|(binary, _)| binary)
    }

    /// Makes `command` part of the run.
    pub fn enlist<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env_remove(variable::LANE).envs(self.variables.iter().cloned())
    }
}
