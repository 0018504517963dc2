//! Finds the patterns that match a name, without trying each pattern.

use std::collections::{BTreeSet, HashMap};

use gpugate_capabilities::Wildcard;

/// How many patterns may share a prefix before further ones are kept by a fragment.
const MOST_PER_PREFIX: usize = 32;

/// Some bytes in a row of a pattern's text, which every name that it matches must have too.
type Fragment = [u8; 6];

/// Patterns with a value each, keyed by their text up to the first wildcard.
///
/// Trying 5,000 patterns on each of 20,000 tests would take `skiplist check` from 0.2 s to 2 s.
#[derive(Debug, Default)]
pub struct PatternIndex<T> {
    by_prefix: HashMap<String, Vec<(Wildcard, T)>>,
    /// The lengths of the keys of the patterns that have a wildcard.
    prefix_lengths: BTreeSet<usize>,
    /// Patterns that a prefix does not tell apart, as in a long list of `*::NAME`.
    by_fragment: HashMap<Fragment, Vec<(Wildcard, T)>>,
}

fn fragments(text: &str) -> impl Iterator<Item = Fragment> {
    text.as_bytes().windows(size_of::<Fragment>()).filter_map(|bytes| bytes.try_into().ok())
}

impl<T: Copy> PatternIndex<T> {
    /// Adds a pattern.
    pub fn insert(&mut self, pattern: Wildcard, value: T) {
        if let Some(fragment) = self.fragment_for(&pattern) {
            return self.by_fragment.entry(fragment).or_default().push((pattern, value));
        }
        let prefix = pattern.parts()[0].clone();
        self.prefix_lengths.extend((pattern.parts().len() > 1).then_some(prefix.len()));
        self.by_prefix.entry(prefix).or_default().push((pattern, value));
    }

    /// The least used fragment after the first wildcard, if the pattern's prefix is crowded.
    fn fragment_for(&self, pattern: &Wildcard) -> Option<Fragment> {
        let (prefix, rest) = pattern.parts().split_first()?;
        self.by_prefix.get(prefix).filter(|others| others.len() >= MOST_PER_PREFIX)?;
        let uses = |fragment: &Fragment| self.by_fragment.get(fragment).map_or(0, Vec::len);
        rest.iter().flat_map(|part| fragments(part)).min_by_key(uses)
    }

    /// The values of the patterns that match `name`, in no particular order.
    pub fn find(&self, name: &str) -> impl Iterator<Item = T> {
        let prefixes = self.prefix_lengths.range(..name.len()).filter_map(|&end| name.get(..end));
        let by_prefix = prefixes.chain([name]).filter_map(|key| self.by_prefix.get(key));
        let searched = if self.by_fragment.is_empty() { "" } else { name };
        // A name may have a fragment twice, and each pattern is to be found once.
        let keys = fragments(searched).filter(|key| self.by_fragment.contains_key(key));
        let by_fragment = BTreeSet::from_iter(keys).into_iter().map(|key| &self.by_fragment[&key]);
        let candidates = by_prefix.chain(by_fragment).flatten();
        candidates.filter(|(pattern, _)| pattern.matches(name)).map(|(_, value)| *value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_trying_each_pattern_finds() {
        let shapes = ["*::case_N", "*case_N*", "gpu::*::café_N::*", "*N", "gpu::case_N", "g*u*_N"];
        let spelt = |number: usize| shapes.map(|it| it.replace('N', &number.to_string()));
        let patterns = Vec::from_iter((0..100).flat_map(spelt).map(|text| Wildcard::new(&text)));
        let mut index = PatternIndex::default();
        patterns.iter().enumerate().for_each(|(at, pattern)| index.insert(pattern.clone(), at));
        assert!(!index.by_fragment.is_empty());
        for number in 0..120 {
            for shape in ["N", "gpu::case_N", "case_N::case_N", "gpu::f16::café_N::case_7"] {
                let name = shape.replace('N', &number.to_string());
                let mut found = Vec::from_iter(index.find(&name));
                found.sort();
                let matching = (0..patterns.len()).filter(|&at| patterns[at].matches(&name));
                assert_eq!(found, Vec::from_iter(matching), "{name}");
            }
        }
    }
}
