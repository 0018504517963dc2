//! Finds the sets of a lane's tests that a run has lost.

use std::collections::BTreeSet;

use gpugate_rules::{Lane, Test};

use super::Reach;
use crate::records::RunRecords;
use crate::words;

/// Says which whole sets of the lane's tests the run lacks. Single tests come and go every day.
/// An ignored test counts as lacking, since `cfg_attr` often ties `#[ignore]` to a feature.
pub fn losses(lane: &Lane, reach: &Reach, run: &RunRecords) -> Option<String> {
    let (suite, mut lost) = (lane.suite.as_ref()?, Vec::new());
    for (binary, saved) in suite.tests.iter().filter(|(binary, _)| reach.covers(binary)) {
        let ignored = suite.ignored.get(binary);
        let saved = saved.iter().filter(|name| ignored.is_none_or(|all| !all.contains(*name)));
        let now = run.tests.get(binary).into_iter().flatten();
        let now = now.filter(|(_, test)| !reach.ignores(test)).map(|(name, _)| name);
        let sets = lost_sets(&functions(saved), &functions(now));
        lost.extend(sets.into_iter().map(|set| format!("{set} of {binary}")));
    }
    (!lost.is_empty()).then(|| {
        format!(
            "lane `{}` has tests that this build lacks or ignores: {}. Is a feature or a package \
             left out? {}",
            lane.name,
            words::first_few(lost, 8),
            Lane::how_to_save(&lane.name)
        )
    })
}

/// The cases of an rstest function count as one test.
fn functions<'a>(names: impl IntoIterator<Item = &'a String>) -> BTreeSet<String> {
    names.into_iter().map(|name| Test::named(name)).map(|t| t.function.unwrap_or(t.name)).collect()
}

fn lost_sets(saved: &BTreeSet<String>, now: &BTreeSet<String>) -> Vec<String> {
    if now.is_empty() && !saved.is_empty() {
        return vec!["every test".to_owned()];
    }
    fn modules(name: &str) -> impl Iterator<Item = &str> {
        name.match_indices("::").map(|(at, _)| &name[..at])
    }
    let kept: BTreeSet<&str> = now.iter().flat_map(|name| modules(name)).collect();
    let gone = saved.iter().filter_map(|name| modules(name).find(|module| !kept.contains(module)));
    let gone = Vec::from_iter(BTreeSet::from_iter(gone).iter().map(|m| format!("module `{m}`")));
    match saved.len().saturating_sub(now.len()) {
        fewer if gone.is_empty() && fewer >= now.len().max(2) => {
            vec![format!("{fewer} of the {} test functions", saved.len())]
        }
        _ => gone,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_sets_count_as_lost() {
        let lost = |saved: &str, now: &str| {
            let set =
                |text: &str| functions(&Vec::from_iter(text.split_whitespace().map(str::to_owned)));
            lost_sets(&set(saved), &set(now)).join(", ")
        };
        assert_eq!(lost("a b", ""), "every test");
        assert_eq!(lost("a gpu::b gpu::deep::c", "a"), "module `gpu`");
        assert_eq!(lost("m::a m::gpu::b", "m::a"), "module `m::gpu`");
        assert_eq!(lost("a b c d", "a b"), "2 of the 4 test functions");
        assert_eq!(lost("a b", "a"), "");
        assert_eq!(lost("a b c", "x y z"), "");
        assert_eq!(lost("a f::case_1 f::case_2 f::case_3", "a"), "");
    }
}
