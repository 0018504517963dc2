//! Tells a test that is gone from one that a feature or a platform leaves out of this build.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::ops::Bound;
use std::path::Path;

use gpugate_capabilities::Wildcard;
use gpugate_rules::{BinaryId, Entry};

use crate::skiplist::known::KnownTests;

pub struct SourceScan<'a> {
    known: &'a KnownTests,
    /// The names of the modules and test functions in the workspace's Rust files.
    declared: BTreeSet<String>,
    /// The function names that occur more often in the source than in the build.
    outnumbered: BTreeSet<String>,
    /// The segments of the names of the tests that were built.
    built: HashMap<&'a BinaryId, BTreeSet<&'a str>>,
}

#[derive(Default)]
struct Declarations {
    modules: BTreeSet<String>,
    /// How many test functions have each name.
    functions: HashMap<String, usize>,
}

impl<'a> SourceScan<'a> {
    pub fn scan(root: &Path, known: &'a KnownTests) -> Self {
        let (mut found, mut built) = (Declarations::default(), HashMap::<_, BTreeSet<_>>::new());
        walk(root, &mut found);
        let Declarations { modules: mut declared, mut functions } = found;
        declared.extend(functions.keys().cloned());
        let mut paths = HashSet::new();
        for (binary, known) in known.tests().filter(|(_, known)| known.is_built) {
            built.entry(binary).or_default().extend(known.test.name.split("::"));
            paths.extend(known.test.names().map(|path| (binary, path)));
        }
        for name in paths.into_iter().filter_map(|(_, path)| path.rsplit("::").next()) {
            if let Some(count) = functions.get_mut(name) {
                *count = count.saturating_sub(1);
            }
        }
        functions.retain(|_, unbuilt| *unbuilt > 0);
        Self { known, declared, outnumbered: functions.into_keys().collect(), built }
    }

    /// Whether `pattern` seems to name a test that is in the source but was not built: the source
    /// declares each of its segments, and the build lacks one. Counting the functions of each name
    /// keeps a built `cpu::add` from standing in for an unbuilt `gpu::add`.
    pub fn has_unbuilt(&self, entry: &Entry, pattern: &Wildcard) -> bool {
        let pattern = pattern.to_string();
        let segments = pattern.split("::").take_while(|segment| !segment.starts_with("case_"));
        let mut segments = segments.filter(|segment| *segment != "*").map(Wildcard::new);
        let built =
            Vec::from_iter(self.known.binaries_of(entry).filter_map(|(id, _)| self.built.get(id)));
        let is_unbuilt = |segment: Wildcard| {
            any_matches(&self.outnumbered, &segment)
                || !built.iter().any(|names| any_matches(names, &segment))
        };
        segments.clone().all(|segment| any_matches(&self.declared, &segment))
            && segments.any(is_unbuilt)
    }
}

fn any_matches<T: std::borrow::Borrow<str> + Ord>(names: &BTreeSet<T>, segment: &Wildcard) -> bool {
    let start = segment.parts()[0].as_str();
    let names = names.range::<str, _>((Bound::Included(start), Bound::Unbounded)).map(T::borrow);
    names.take_while(|name| name.starts_with(start)).any(|name| segment.matches(name))
}

/// Skips links to folders, hidden folders and cargo's build folders. It also skips whatever it
/// cannot read, since cargo could not build that either.
fn walk(folder: &Path, declared: &mut Declarations) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), entry.file_name());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if !name.as_encoded_bytes().starts_with(b".") && !path.join("CACHEDIR.TAG").exists() {
                walk(&path, declared);
            }
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            declarations(&fs::read_to_string(&path).unwrap_or_default(), declared);
        }
    }
}

fn declarations(source: &str, declared: &mut Declarations) {
    let (mut is_test, mut previous) = (false, "");
    for line in source.lines().map(str::trim_start).filter(|line| !line.starts_with("//")) {
        is_test |= line.contains("#[") && line.contains("test");
        for word in line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|w| !w.is_empty())
        {
            if previous == "mod" {
                declared.modules.insert(word.to_owned());
            } else if previous == "fn" && std::mem::take(&mut is_test) {
                *declared.functions.entry(word.to_owned()).or_default() += 1;
            }
            previous = word;
        }
    }
}
