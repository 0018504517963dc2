//! Finds the patterns that match a name, without trying each pattern.

use std::collections::{BTreeSet, HashMap};

use gpugate_capabilities::Wildcard;

/// Patterns with a value each, keyed by their text up to the first wildcard.
///
/// Trying 5,000 patterns on each of 20,000 tests would take `skiplist check` from 0.2 s to 2 s.
#[derive(Debug, Default)]
pub struct PatternIndex<T> {
    by_prefix: HashMap<String, Vec<(Wildcard, T)>>,
    /// The lengths of the keys of the patterns that have a wildcard.
    prefix_lengths: BTreeSet<usize>,
}

impl<T: Copy> PatternIndex<T> {
    /// Adds a pattern.
    pub fn insert(&mut self, pattern: Wildcard, value: T) {
        let prefix = pattern.parts()[0].clone();
        self.prefix_lengths.extend((pattern.parts().len() > 1).then_some(prefix.len()));
        self.by_prefix.entry(prefix).or_default().push((pattern, value));
    }

    /// The values of the patterns that match `name`, in no particular order.
    pub fn find(&self, name: &str) -> impl Iterator<Item = T> {
        let prefixes = self.prefix_lengths.range(..name.len()).filter_map(|&end| name.get(..end));
        let candidates = prefixes.chain([name]).filter_map(|key| self.by_prefix.get(key)).flatten();
        candidates.filter(|(pattern, _)| pattern.matches(name)).map(|(_, value)| *value)
    }
}
