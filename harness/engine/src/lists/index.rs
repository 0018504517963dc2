//! A compact form of all entries, from which a test binary decodes only its own.

use std::collections::BTreeMap;

use gpugate_capabilities::Wildcard;
use gpugate_rules::{Entry, Manifest, PatternIndex};
use postcard::{Result, from_bytes};
use serde::{Deserialize, Serialize};

/// For each value of the `binary` key, its [`IndexedEntry`]s, encoded as a list.
type ByBinary<'a> = Vec<(Option<Wildcard>, &'a [u8])>;

#[derive(Serialize, Deserialize)]
struct IndexedEntry<'a> {
    /// Its position among all entries.
    position: usize,
    patterns: Vec<Wildcard>,
    /// The encoded [`Entry`].
    encoded: &'a [u8],
}

fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("every list in an entry has a known length")
}

pub(super) fn encode(entries: &[Entry]) -> Vec<u8> {
    let encoded = Vec::from_iter(entries.iter().map(to_bytes));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (position, (entry, encoded)) in entries.iter().zip(&encoded).enumerate() {
        let binary = entry.binary.as_ref().map(|binary| &binary.wildcard);
        let patterns = entry.tests.iter().map(|test| test.wildcard.clone()).collect();
        groups.entry(binary).or_default().push(IndexedEntry { position, patterns, encoded });
    }
    to_bytes(&Vec::from_iter(groups.iter().map(|(binary, group)| (binary, to_bytes(group)))))
}

/// The entries that name a test of `manifest`, in their original order.
pub(super) fn select(index: &[u8], manifest: &Manifest) -> Result<Vec<Entry>> {
    let mut patterns = PatternIndex::default();
    for (binary, group) in from_bytes::<ByBinary<'_>>(index)? {
        if binary.is_none_or(|binary| manifest.binary.is_named_by(&binary)) {
            for entry in from_bytes::<Vec<IndexedEntry<'_>>>(group)? {
                for pattern in entry.patterns {
                    patterns.insert(pattern, (entry.position, entry.encoded));
                }
            }
        }
    }
    let names = manifest.tests.iter().flat_map(|test| test.names());
    let named = BTreeMap::from_iter(names.flat_map(|name| patterns.find(name)));
    named.into_values().map(from_bytes).collect()
}
