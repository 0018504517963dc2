//! A build, made ready for the tests to run in one run.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;
use gpugate_engine::{RunFolder, variable};
use gpugate_rules::{BinaryId, TestSet};

use crate::inventory::{Binary, Build, Flavour};
use crate::wrap;

/// What every process of a run is told.
pub type RunVariables = Vec<(String, OsString)>;

pub struct Stage {
    pub build: Build,
    /// One for each binary.
    flavours: Vec<Flavour>,
    /// The binaries that will keep records of their tests.
    pub gated: BTreeSet<BinaryId>,
    variables: RunVariables,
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
        folder: Option<&RunFolder>,
        mut variables: RunVariables,
    ) -> Result<Self> {
        let surveyed = build.each(|binary| {
            let flavour = Flavour::shared(&binary.path, folder)?;
            let needs_wrapping = flavour == Flavour::Libtest
                && build.manifest(binary, flavour)?.is_some_and(|it| !it.tests.is_empty());
            Ok((flavour, needs_wrapping))
        })?;
        // A workspace whose tests are all on gpugate is spared the extra start for each.
        if surveyed.iter().any(|(_, needs_wrapping)| *needs_wrapping) {
            variables.extend(wrap::variables(&build.runner)?);
        }
        let gated = build.binaries.iter().zip(&surveyed).filter(|(binary, (flavour, wrapped))| {
            *flavour == Flavour::Gpugate || *wrapped && !binary.target.is_for_host()
        });
        let gated = gated.map(|(binary, _)| binary.target.id()).collect();
        let flavours = surveyed.into_iter().map(|(flavour, _)| flavour).collect();
        Ok(Self { build, flavours, gated, variables })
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
