//! The tests of one build, as a lane is compared with them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::OnceLock;

use gpugate_capabilities::Wildcard;
use gpugate_rules::{BinaryId, Lane, TestSet};

use super::functions::SourceFunctions;
use crate::inventory::{Build, CargoSelection, Extras};
use crate::project::Project;

const FEATURES: &str = "--features=";
const ALL_FEATURES: &str = "--all-features";
const NO_DEFAULT_FEATURES: &str = "--no-default-features";

pub struct BuiltSuite {
    pub(super) tests: TestSet,
    /// Those that an `#[ignore]` holds back.
    pub(super) ignored: TestSet,
    pub(super) packages: BTreeMap<String, BuiltPackage>,
    /// The options that chose its features, doctests and examples. An archive does not tell.
    pub(super) options: Option<BTreeSet<String>>,
    /// The packages that were asked for. If there are none, all were.
    chosen: Vec<Wildcard>,
    excluded: Vec<Wildcard>,
    unlisted: BTreeSet<BinaryId>,
}

pub(super) struct BuiltPackage {
    folder: PathBuf,
    functions: OnceLock<Option<SourceFunctions>>,
}

impl BuiltSuite {
    /// A suite with no tests yet.
    pub fn new(project: &Project, selection: &CargoSelection, build: &Build) -> Self {
        let packages = BTreeMap::from_iter(build.binaries.iter().map(|binary| {
            let (folder, functions) = (binary.target.folder.clone(), OnceLock::new());
            (binary.target.package.clone(), BuiltPackage { folder, functions })
        }));
        let is_archive = selection.archive_file.is_some();
        let mut chosen = Vec::from_iter(selection.package.iter().map(|spec| package_pattern(spec)));
        // Inside a member of the workspace, cargo tests that member alone.
        let member = project.package_folder().filter(|folder| *folder != project.workspace.root);
        if member.is_some() && chosen.is_empty() && !selection.workspace && !is_archive {
            chosen.extend(packages.keys().map(|name| Wildcard::new(name)));
        }
        Self {
            tests: TestSet::new(),
            ignored: TestSet::new(),
            packages,
            options: (!is_archive).then(|| build_options(selection)),
            chosen,
            excluded: selection.exclude.iter().map(|spec| package_pattern(spec)).collect(),
            unlisted: BTreeSet::new(),
        }
    }

    pub fn add(&mut self, binary: &BinaryId, name: &str) {
        insert(&mut self.tests, binary, name);
    }

    pub fn add_ignored(&mut self, binary: &BinaryId, name: &str) {
        self.add(binary, name);
        insert(&mut self.ignored, binary, name);
    }

    /// Notes that nothing is known of this binary's tests.
    pub fn leave_out(&mut self, binary: &BinaryId) {
        self.unlisted.insert(binary.clone());
    }

    /// Whether the build shows what tests `binary` has, if only by lacking it.
    pub(super) fn covers(&self, binary: &BinaryId) -> bool {
        let names = |patterns: &[Wildcard]| patterns.iter().any(|p| p.matches(package_of(binary)));
        // A package that was built was asked for, even if by a path or a URL.
        (self.chosen.is_empty()
            || names(&self.chosen)
            || self.packages.contains_key(package_of(binary)))
            && !names(&self.excluded)
            && !self.unlisted.contains(binary)
    }

    /// The lane's packages that the build was not asked for.
    pub fn packages_left_out<'a>(&self, lane: &'a Lane) -> BTreeSet<&'a str> {
        let binaries = lane.suite.iter().flat_map(|suite| suite.tests.keys());
        let left_out = binaries.filter(|id| !self.covers(id) && !self.unlisted.contains(id));
        left_out.map(package_of).collect()
    }

    /// The functions in the source of the binary's package, if that can be read.
    pub(super) fn source_of(&self, binary: &BinaryId) -> Option<&SourceFunctions> {
        let BuiltPackage { folder, functions } = self.packages.get(package_of(binary))?;
        functions.get_or_init(|| SourceFunctions::read(folder)).as_ref()
    }

    /// Whether the lane's job is known to build `binary`'s package as this build did, so that it
    /// has the tests that were added after the lane was saved.
    pub fn is_built_alike(&self, lane: &Lane, binary: &BinaryId) -> bool {
        let saved = lane.suite.as_ref().and_then(|suite| suite.options.get(package_of(binary)));
        saved.is_some() && saved == self.options.as_ref() && Self::is_for_platform_of(lane)
    }

    /// Whether this build has every feature of the lane's and some more, and so may lack the tests
    /// that are written for when one is off.
    pub fn has_more_features_than(&self, lane: &Lane) -> bool {
        let (Some(ours), Some(suite)) = (&self.options, &lane.suite) else { return false };
        let is_more = |saved: &BTreeSet<String>| {
            let adds = |start: &str| ours.difference(saved).any(|it| it.starts_with(start));
            adds(ALL_FEATURES)
                || ours.is_superset(saved) && adds(FEATURES) && !adds(NO_DEFAULT_FEATURES)
        };
        !suite.options.is_empty() && suite.options.values().all(is_more)
    }

    /// Whether what is built here is for the lane's system and processor.
    pub fn is_for_platform_of(lane: &Lane) -> bool {
        let is = |fact, ours: &str| {
            lane.machine.facts.value(fact).is_none_or(|saved| saved.to_string() == ours)
        };
        is("os", std::env::consts::OS) && is("arch", std::env::consts::ARCH)
    }
}

pub(super) fn package_of(binary: &BinaryId) -> &str {
    binary.0.split("::").next().unwrap_or_default()
}

pub(super) fn insert(set: &mut TestSet, binary: &BinaryId, name: &str) {
    set.entry(binary.clone()).or_default().insert(name.to_owned());
}

pub(super) fn contains(set: &TestSet, binary: &BinaryId, name: &str) -> bool {
    set.get(binary).is_some_and(|names| names.contains(name))
}

/// The name in one of cargo's package specifications, such as `kernels@0.2` or `kernels:0.2`.
fn package_pattern(spec: &str) -> Wildcard {
    Wildcard::new(spec.split(['@', ':']).next().unwrap_or(spec))
}

/// The options in one spelling, however they were written.
fn build_options(selection: &CargoSelection) -> BTreeSet<String> {
    let names = selection.features.iter().flat_map(|list| list.split([',', ' ']));
    let named = names.filter(|name| !name.is_empty()).map(|name| format!("{FEATURES}{name}"));
    let all = selection.all_features.then(|| ALL_FEATURES.to_owned());
    let no_default = selection.no_default_features.then(|| NO_DEFAULT_FEATURES.to_owned());
    let Extras { doc, examples, example } = &selection.extras;
    let kinds = [doc.then_some("--doc"), examples.then_some("--examples")].into_iter().flatten();
    let extras =
        kinds.map(str::to_owned).chain(example.iter().map(|name| format!("--example={name}")));
    named.chain(all).chain(no_default).chain(extras).collect()
}
