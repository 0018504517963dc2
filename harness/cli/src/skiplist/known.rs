//! The tests that are known to exist: built here, saved in a lane, or seen in records.

use std::collections::BTreeMap;
use std::ops::Bound;

use anyhow::{Context, Result};
use gpugate_rules::{BinaryId, Entry, Harness, Lane, Manifest, Skiplist, Test};

use crate::inventory::{self, CargoSelection};
use crate::output;
use crate::project::Project;

/// Where to look for tests. It goes last among a command's options, as it starts a heading.
#[derive(Debug, clap::Args)]
#[command(about = None)]
pub struct Search {
    #[command(flatten)]
    selection: CargoSelection,
    /// Build nothing, and so see neither this checkout's tests nor their markers
    #[arg(long)]
    pub no_build: bool,
}

#[derive(Default)]
pub struct Known {
    pub binaries: BTreeMap<BinaryId, Binary>,
    pub lanes: Vec<Lane>,
    /// Whether every binary of the workspace was listed.
    pub is_whole: bool,
}

#[derive(Default)]
pub struct Binary {
    /// What only its manifest tells.
    pub built: Option<Built>,
    pub tests: BTreeMap<String, KnownTest>,
}

pub struct Built {
    pub harness: Harness,
    pub custom_facts: Vec<String>,
}

pub struct KnownTest {
    pub test: Test,
    pub is_built: bool,
}

/// The tests that one pattern names.
pub type Named<'a> = Vec<(&'a BinaryId, &'a KnownTest)>;

impl Known {
    pub fn gather(project: &Project, search: Search) -> Result<Self> {
        let built = Self::build(project, search);
        built.context("cannot list the tests (--no-build does without them)")?.with_lanes(project)
    }

    /// For commands that are of use even if the suite does not build, or needs other features.
    pub fn gather_what_builds(project: &Project, search: Search) -> Result<Self> {
        let built = Self::build(project, search).unwrap_or_else(|error| {
            output::note(&format!(
                "going on without this checkout's tests and markers (do they need --features?): \
                 {error:#}"
            ));
            Self::default()
        });
        built.with_lanes(project)
    }

    fn build(project: &Project, Search { mut selection, no_build }: Search) -> Result<Self> {
        if no_build || !project.workspace.root.join("Cargo.toml").is_file() {
            return Ok(Self::default());
        }
        let parts = [&selection.package, &selection.exclude, &selection.test];
        let is_whole = !selection.lib && parts.iter().all(|part| part.is_empty());
        // The lists belong to the workspace, whichever package's folder this is run from.
        selection.workspace |= is_whole && selection.archive_file.is_none();
        let binary = |manifest: Manifest| {
            let built = Built { harness: manifest.harness, custom_facts: manifest.custom_facts };
            let entry = |test: Test| (test.name.clone(), KnownTest { test, is_built: true });
            let tests = manifest.tests.into_iter().map(entry).collect();
            (manifest.binary, Binary { built: Some(built), tests })
        };
        let binaries = inventory::manifests(project, &selection)?.into_iter().map(binary).collect();
        Ok(Self { binaries, lanes: Vec::new(), is_whole })
    }

    fn with_lanes(mut self, project: &Project) -> Result<Self> {
        let lanes = project.workspace.lanes()?;
        for (binary, names) in lanes.iter().flat_map(|lane| &lane.suite).flat_map(|s| &s.tests) {
            self.learn(binary, names.iter().map(|name| (name, None)));
        }
        Ok(Self { lanes, ..self })
    }

    /// Adds tests of which only the name is known, and the reason of any `#[ignore]`.
    pub fn learn<'a>(
        &mut self,
        binary: &BinaryId,
        seen: impl Iterator<Item = (&'a String, Option<&'a String>)>,
    ) {
        let tests = &mut self.binaries.entry(binary.clone()).or_default().tests;
        for (name, ignored) in seen {
            if let Some(known) = tests.get_mut(name) {
                known.test.ignored = known.test.ignored.take().or(ignored.cloned());
            } else {
                let test = Test { ignored: ignored.cloned(), ..Test::named(name) };
                tests.insert(name.clone(), KnownTest { test, is_built: false });
            }
        }
    }

    pub fn tests(&self) -> impl Iterator<Item = (&BinaryId, &KnownTest)> {
        self.binaries.iter().flat_map(|(id, binary)| binary.tests.values().map(move |t| (id, t)))
    }

    /// The binaries that `entry` is about.
    pub fn binaries_of(&self, entry: &Entry) -> impl Iterator<Item = (&BinaryId, &Binary)> {
        let is_named = |id: &BinaryId| entry.binary.iter().all(|b| id.is_named_by(&b.wildcard));
        self.binaries.iter().filter(move |(id, _)| is_named(id))
    }

    /// Whether every binary that `entry` could be about was listed, so that a test's absence counts.
    pub fn has_listed(&self, entry: &Entry) -> bool {
        let names_one = entry.binary.as_ref().is_some_and(|b| b.wildcard.parts().len() == 1);
        self.is_whole || names_one && self.binaries_of(entry).any(|(_, b)| b.built.is_some())
    }

    /// For each pattern of each entry, the tests that it names.
    pub fn named_by(&self, skiplist: &Skiplist) -> Vec<Vec<Named<'_>>> {
        let empty = |entry: &Entry| vec![Vec::new(); entry.tests.len()];
        let mut named = Vec::from_iter(skiplist.entries().iter().map(empty));
        for (binary, known) in self.tests() {
            for found in skiplist.matches(binary, &known.test) {
                named[found.entry][found.pattern].push((binary, known));
            }
        }
        named
    }
}

impl Binary {
    /// What runs it. With nothing to go by, the harness that assumes no need for a GPU.
    pub fn harness(&self) -> Harness {
        self.built.as_ref().map_or(Harness::Foreign, |built| built.harness)
    }

    pub fn starting_with<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a Test> {
        let from = self.tests.range::<str, _>((Bound::Included(start), Bound::Unbounded));
        from.map(|(_, known)| &known.test).take_while(move |test| test.name.starts_with(start))
    }
}
