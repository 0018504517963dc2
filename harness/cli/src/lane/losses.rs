//! Finds the tests of a lane that a build has lost.

use std::collections::BTreeSet;

use gpugate_rules::{Lane, LaneSuite};

use super::built::{BuiltSuite, contains, package_of};
use super::functions::{SourceFunctions, function_of};
use crate::words::first_few;

/// Says which of the lane's tests the build lacks, apart from single ones that were deleted. An
/// ignored test counts as lacking, since `cfg_attr` often ties `#[ignore]` to a feature.
pub fn losses(lane: &Lane, built: &BuiltSuite) -> Option<String> {
    let suite = lane.suite.as_ref()?;
    let (mut lost, mut packages) = (Vec::new(), BTreeSet::new());
    for (binary, saved) in suite.tests.iter().filter(|(binary, _)| built.covers(binary)) {
        let saved = saved.iter().filter(|name| !contains(&suite.ignored, binary, name));
        let now = built.tests.get(binary).into_iter().flatten();
        let now = now.filter(|name| !contains(&built.ignored, binary, name));
        let (saved, now): (BTreeSet<_>, BTreeSet<_>) =
            (saved.map(String::as_str).collect(), now.map(String::as_str).collect());
        if saved.is_subset(&now) {
            continue;
        }
        let (written, source) = (suite.functions.get(binary), built.source_of(binary));
        for part in (BinaryChange { saved, now, written, source }).lost() {
            lost.push(format!("{part} of {binary}"));
            packages.insert(package_of(binary));
        }
    }
    let name = &lane.name;
    (!lost.is_empty()).then(|| {
        format!(
            "lane `{name}` has tests that this build lacks or ignores: {}. Is a feature or a \
             package left out? If they are gone on purpose, run `gpugate plan --update-lane \
             {name}{}`, which needs no GPU, or `gpugate run --save-lane {name}`",
            first_few(lost, 8),
            saved_options(suite, &packages),
        )
    })
}

/// The options that these packages were built with, each after a space.
fn saved_options(suite: &LaneSuite, packages: &BTreeSet<&str>) -> String {
    let options = packages.iter().filter_map(|package| suite.options.get(*package)).flatten();
    BTreeSet::from_iter(options).into_iter().map(|option| format!(" {option}")).collect()
}

/// One binary's tests that are not ignored, in the lane and in the build.
struct BinaryChange<'a> {
    saved: BTreeSet<&'a str>,
    now: BTreeSet<&'a str>,
    /// The lane's test functions that stood in the source. A lane of version 1 does not tell.
    written: Option<&'a BTreeSet<String>>,
    source: Option<&'a SourceFunctions>,
}

impl BinaryChange<'_> {
    /// Names what is lost, in the largest parts that it can. The cases of an rstest function count
    /// as one test, since adding one renames the others.
    fn lost(&self) -> Vec<String> {
        let is_function = |path: &str| self.source.is_some_and(|source| source.defines(path));
        let was_function =
            |path: &str| self.written.map_or_else(|| is_function(path), |it| it.contains(path));
        let saved = BTreeSet::from_iter(self.saved.iter().map(|it| function_of(it, was_function)));
        let now =
            BTreeSet::from_iter(self.now.iter().map(|name| match self.saved.contains(name) {
                true => function_of(name, was_function),
                false => function_of(name, is_function),
            }));
        if now.is_empty() {
            return vec!["every test".to_owned()];
        }
        let kept = BTreeSet::from_iter(self.now.iter().flat_map(|name| modules(name)));
        let gone = saved.iter().filter_map(|name| modules(name).find(|it| !kept.contains(it)));
        let gone = BTreeSet::from_iter(gone);
        let fewer = saved.len().saturating_sub(now.len());
        if gone.is_empty() && fewer >= now.len().max(2) {
            return vec![format!("{fewer} of the {} test functions", saved.len())];
        }
        let singles = saved.difference(&now).filter(|function| {
            !modules(function).any(|module| gone.contains(module)) && !self.is_deleted(function)
        });
        let singles = singles.map(|function| format!("`{function}`"));
        gone.iter().map(|module| format!("module `{module}`")).chain(singles).collect()
    }

    /// Whether the function stood in the source, and no longer does.
    fn is_deleted(&self, function: &str) -> bool {
        self.written.is_none_or(|written| written.contains(function))
            && self.source.is_some_and(|source| !source.defines(function))
    }
}

/// The modules around a test, from the outermost.
fn modules(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices("::").map(|(at, _)| &name[..at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_test_is_lost_unless_its_function_was_deleted() {
        // The lane's tests and the functions that were written, then the same of the build.
        #[rustfmt::skip]
        let cases = [
            ("a b", "a b", "", "a b", "every test"),
            ("a gpu::b gpu::deep::c", "a gpu::b gpu::deep::c", "a", "a", "module `gpu`"),
            ("m::a m::gpu::b", "m::a m::gpu::b", "m::a", "a b", "module `m::gpu`"),
            ("a b c d", "a b c d", "a b", "a b", "2 of the 4 test functions"),
            // Deleted or renamed.
            ("a b", "a b", "a", "a", ""),
            ("a b c", "a b c", "x y z", "x y z", ""),
            // Still written, and so left out by a `cfg`.
            ("a b c d", "a b c d", "a b c", "a b c d", "`d`"),
            ("a b", "a b", "a x y z", "a b x y z", "`b`"),
            // A macro wrote it, or the source is not here, so nothing shows that it was deleted.
            ("a b add_f16", "a b", "a b", "a b", "`add_f16`"),
            ("a b c", "a b c", "a b", "", "`c`"),
            // rstest's cases, and names that only look like them.
            ("a f::case_1 f::case_2", "a f", "a", "a", ""),
            ("a f::case_1 f::case_2", "a f", "a f::case_01", "a f", ""),
            ("a f::case_1 f::case_2", "a f", "a", "a f", "`f`"),
            ("a f::n_1_8 f::n_2_64", "a f", "a f::n_1_16", "a f", ""),
            ("a hopper::sm_90_tma", "a hopper::sm_90_tma", "a", "a", "module `hopper`"),
            ("a hopper::sm_90_tma", "a", "a", "a hopper", "module `hopper`"),
            ("m::sm_80_a m::sm_90_b", "m::sm_80_a m::sm_90_b", "m::sm_80_a", "sm_80_a sm_90_b", "`m::sm_90_b`"),
        ];
        for (saved, written, now, defined, expected) in cases {
            let written = written.split_whitespace().map(str::to_owned).collect();
            let text =
                String::from_iter(defined.split(' ').map(|name| format!("fn {name}() {{}}\n")));
            let source = (!defined.is_empty()).then(|| SourceFunctions::of(&text));
            let change = BinaryChange {
                saved: saved.split_whitespace().collect(),
                now: now.split_whitespace().collect(),
                written: Some(&written),
                source: source.as_ref(),
            };
            assert_eq!(change.lost().join(", "), expected, "{saved} -> {now}");
        }
    }
}
