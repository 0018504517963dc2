//! The tests that are known to exist: built here, saved in a lane, or seen in records.

use std::collections::BTreeMap;
use std::ops::Bound;

use anyhow::{Context, Result};
use gpugate_rules::{BinaryId, Entry, Harness, Lane, Manifest, Skiplist, Test};

use crate::inventory::{self, CargoSelection};
use crate::output;
use crate::project::Project;

/// Which tests to build. This must come last in a command's options, as it starts a help heading.
#[derive(Debug, clap::Args)]
#[command(about = None)]
pub struct BuildOptions {
    #[command(flatten)]
    selection: CargoSelection,
    /// Build nothing, and so see neither this checkout's tests nor their markers
    #[arg(long)]
    pub no_build: bool,
}

#[derive(Default)]
pub struct KnownTests {
    pub binaries: BTreeMap<BinaryId, KnownBinary>,
    pub lanes: Vec<Lane>,
    /// Whether every binary of the workspace was listed.
    pub is_complete: bool,
}

#[derive(Default)]
pub struct KnownBinary {
    /// Its manifest, if it was built here. The tests are moved from there to `tests`.
    pub built: Option<Manifest>,
    pub tests: BTreeMap<String, KnownTest>,
}

pub struct KnownTest {
    pub test: Test,
    pub is_built: bool,
}

/// The tests that one pattern names.
pub type MatchedTests<'a> = Vec<(&'a BinaryId, &'a KnownTest)>;

impl KnownTests {
    pub fn gather(project: &Project, options: BuildOptions) -> Result<Self> {
        let failure = "cannot list the tests (use --no-build to go on without them)";
        Self::build(project, options).context(failure)?.with_lanes(project)
    }

    /// Like [`gather`](Self::gather), but if the build fails, it says so and uses the lanes alone.
    pub fn gather_best_effort(project: &Project, options: BuildOptions) -> Result<Self> {
        let built = Self::build(project, options).unwrap_or_else(|error| {
            output::note(&format!(
                "going on without this checkout's tests and markers (do they need --features?): \
                 {error:#}"
            ));
            Self::default()
        });
        built.with_lanes(project)
    }

    fn build(project: &Project, options: BuildOptions) -> Result<Self> {
        let BuildOptions { mut selection, no_build } = options;
        if no_build || !project.workspace.root.join("Cargo.toml").is_file() {
            return Ok(Self::default());
        }
        let parts = [&selection.package, &selection.exclude, &selection.test];
        let is_complete = !selection.lib && parts.iter().all(|part| part.is_empty());
        // The lists belong to the workspace, whichever package's folder this is run from.
        selection.workspace |= is_complete && selection.archive_file.is_none();
        let binary = |mut manifest: Manifest| {
            let entry = |test: Test| (test.name.clone(), KnownTest { test, is_built: true });
            let tests = manifest.tests.drain(..).map(entry).collect();
            (manifest.binary.clone(), KnownBinary { built: Some(manifest), tests })
        };
        let binaries = inventory::manifests(project, &selection)?.into_iter().map(binary).collect();
        Ok(Self { binaries, lanes: Vec::new(), is_complete })
    }

    fn with_lanes(mut self, project: &Project) -> Result<Self> {
        let lanes = project.workspace.lanes()?;
        for (binary, names) in lanes.iter().flat_map(|lane| &lane.suite).flat_map(|s| &s.tests) {
            let binary = self.binaries.entry(binary.clone()).or_default();
            names.iter().for_each(|name| binary.add_test(name, None));
        }
        Ok(Self { lanes, ..self })
    }

    pub fn tests(&self) -> impl Iterator<Item = (&BinaryId, &KnownTest)> {
        self.binaries.iter().flat_map(|(id, binary)| binary.tests.values().map(move |t| (id, t)))
    }

    /// The binaries that `entry` covers.
    pub fn binaries_of(&self, entry: &Entry) -> impl Iterator<Item = (&BinaryId, &KnownBinary)> {
        self.binaries.iter().filter(|(id, _)| entry.covers_binary(id))
    }

    /// Whether every binary that `entry` could cover was listed. Only then is a missing test gone.
    pub fn has_listed(&self, entry: &Entry) -> bool {
        let names_one = entry.binary.as_ref().is_some_and(|b| b.wildcard.parts().len() == 1);
        self.is_complete || names_one && self.binaries_of(entry).any(|(_, b)| b.built.is_some())
    }

    /// For each pattern of each entry, the tests that it names.
    pub fn named_by(&self, skiplist: &Skiplist) -> Vec<Vec<MatchedTests<'_>>> {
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

impl KnownBinary {
    /// Adds a test that a lane or a record names. `ignored` is the reason of its `#[ignore]`.
    pub fn add_test(&mut self, name: &str, ignored: Option<&String>) {
        let unbuilt = || KnownTest { test: Test::named(name), is_built: false };
        let test = &mut self.tests.entry(name.to_owned()).or_insert_with(unbuilt).test;
        test.ignored = test.ignored.take().or(ignored.cloned());
    }

    /// What runs it. A binary that was not built counts as foreign, so no GPU is assumed for it.
    pub fn harness(&self) -> Harness {
        self.built.as_ref().map_or(Harness::Foreign, |built| built.harness)
    }

    pub fn starting_with<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a Test> {
        let from = self.tests.range::<str, _>((Bound::Included(start), Bound::Unbounded));
        from.map(|(_, known)| &known.test).take_while(move |test| test.name.starts_with(start))
    }
}
