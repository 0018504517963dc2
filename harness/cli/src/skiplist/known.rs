//! The tests that are known to exist: built here, saved in a lane, or seen in records.

use std::collections::BTreeMap;
use std::ops::Bound;

use anyhow::{Context, Result};
use gpugate_engine::{is_unlisted, lists};
use gpugate_rules::{BinaryId, Entry, Harness, Lane, Manifest, Skiplist, Test};

use crate::inventory::{Binary, Build, CargoSelection, Extras, Flavour, dropped};
use crate::output;
use crate::project::Project;

const FAILURE: &str = "cannot list the tests (use --no-build to go on without them)";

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
    /// The binaries that were built, and whose tests are not known.
    pub unlisted: BTreeMap<BinaryId, WhyUnlisted>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WhyUnlisted {
    /// It crashes on this machine, and an entry skips it whole.
    Crashes,
    /// It shows no sign of following nextest's protocol.
    Ungated,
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
        Self::build(project, options).context(FAILURE)?.0.with_lanes(project)
    }

    /// Like [`gather`](Self::gather), with a complaint for each binary that has dropped tests.
    pub fn gather_checked(project: &Project, options: BuildOptions) -> Result<(Self, Vec<String>)> {
        let (known, build) = Self::build(project, options).context(FAILURE)?;
        let complaints = build.iter().flat_map(|build| dropped::complaints(project, build));
        Ok((known.with_lanes(project)?, complaints.collect()))
    }

    /// Like [`gather`](Self::gather), but if the build fails, it says so and uses the lanes alone.
    pub fn gather_best_effort(project: &Project, options: BuildOptions) -> Result<Self> {
        let built = Self::build(project, options).map(|(known, _)| known).unwrap_or_else(|error| {
            output::note(&format!(
                "going on without this checkout's tests and markers (do they need --features?): \
                 {error:#}"
            ));
            Self::default()
        });
        built.with_lanes(project)
    }

    fn build(project: &Project, options: BuildOptions) -> Result<(Self, Option<Build>)> {
        let BuildOptions { mut selection, no_build } = options;
        if no_build || !project.workspace.root.join("Cargo.toml").is_file() {
            return Ok((Self::default(), None));
        }
        let parts = [&selection.package, &selection.exclude, &selection.test];
        let is_complete = !selection.lib && parts.iter().all(|part| part.is_empty());
        // The lists belong to the workspace, whichever package's folder this is run from.
        selection.workspace |= is_complete && selection.archive_file.is_none();
        let mut build = selection.build(project)?;
        let mut known = Self { is_complete, ..Self::default() };
        known.add_binaries(&build, |_| true)?;

        // A pattern that names no test so far may name a doctest or an example. The lists' own
        // errors are for the caller to report.
        let skiplist = lists::load(&project.workspace).unwrap_or_default();
        let named = known.named_by(&skiplist);
        let is_spare =
            Vec::from_iter(named.iter().map(|it| Vec::from_iter(it.iter().map(Vec::is_empty))));
        if is_complete
            && selection.archive_file.is_none()
            && is_spare.iter().flatten().any(|it| *it)
        {
            Extras::ALL.add_to(&mut build, project)?;
            known.add_binaries(&build, |manifest| {
                let mut found =
                    manifest.tests.iter().flat_map(|it| skiplist.matches(&manifest.binary, it));
                found.any(|found| is_spare[found.entry][found.pattern])
            })?;
        }
        Ok((known, Some(build)))
    }

    /// Adds the binaries of `build` that are `wanted`, and not known yet.
    fn add_binaries(&mut self, build: &Build, wanted: impl Fn(&Manifest) -> bool) -> Result<()> {
        let list = |binary: &Binary| {
            let id = binary.target.id();
            let is_new = !self.binaries.contains_key(&id) && !self.unlisted.contains_key(&id);
            is_new
                .then(|| Ok((id, build.manifest(binary, Flavour::of(&binary.path)?)?)))
                .transpose()
        };
        for (id, manifest) in build.each(list)?.into_iter().flatten() {
            match manifest {
                None => _ = self.unlisted.insert(id, WhyUnlisted::Ungated),
                Some(it) if is_unlisted(&it) => _ = self.unlisted.insert(id, WhyUnlisted::Crashes),
                Some(mut manifest) if wanted(&manifest) => {
                    let entry =
                        |test: Test| (test.name.clone(), KnownTest { test, is_built: true });
                    let tests = manifest.tests.drain(..).map(entry).collect();
                    self.binaries.insert(id, KnownBinary { built: Some(manifest), tests });
                }
                Some(_) => {}
            }
        }
        Ok(())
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
        let is_listed = names_one && self.binaries_of(entry).any(|(_, b)| b.built.is_some());
        let hides = |(id, why): (&BinaryId, &WhyUnlisted)| {
            entry.covers_binary(id) && (entry.binary.is_some() || *why == WhyUnlisted::Crashes)
        };
        (self.is_complete || is_listed) && !self.unlisted.iter().any(hides)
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
