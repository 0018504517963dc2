//! Skiplist entries, and finding those that name a test.

use std::ops::Range;

use gpugate_capabilities::Wildcard;
use serde::{Deserialize, Serialize};

use crate::{BinaryId, Bug, PatternIndex, Place, Rule, Test};

/// The kinds of entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Table {
    /// `[[skip]]`.
    Skip,
    /// `[[xfail]]`.
    Xfail,
    /// `[[flaky]]`.
    Flaky,
    /// `[[require]]`.
    Require,
    /// `[[mark]]`.
    Mark,
}

impl Table {
    /// Every kind.
    pub const ALL: [Self; 5] = [Self::Skip, Self::Xfail, Self::Flaky, Self::Require, Self::Mark];

    /// The table of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|table| table.name() == name)
    }

    /// Its name in a list.
    pub fn name(self) -> &'static str {
        match self {
            Self::Skip => "skip",
            Self::Xfail => "xfail",
            Self::Flaky => "flaky",
            Self::Require => "require",
            Self::Mark => "mark",
        }
    }

    /// Every key that its entries take.
    #[rustfmt::skip]
    pub fn keys(self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Self::Require => &[
                "reason", "requires", "gpus", "run_ignored", "peers", "same_model", "each_gpu",
            ],
            Self::Mark => &[
                "reason", "when", "peers", "same_model", "each_gpu", "threads", "max_threads",
                "thread_unsafe", "exclusive", "isolated", "expect_fault", "timeout", "leak_check",
                "uncovered", "serial", "memory", "skip_message",
            ],
            _ => crate::notation::arguments(self.name()),
        };
        [&["tests", "binary", "review_by"], own].concat()
    }
}

/// One pattern of an entry's `tests`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern {
    /// The names that it matches.
    pub wildcard: Wildcard,
    /// Its byte range in the list.
    pub span: Range<usize>,
}

/// One entry of a skiplist.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Its kind.
    pub table: Table,
    /// The line of its header.
    pub place: Place,
    /// The tests that it names.
    pub tests: Vec<Pattern>,
    /// The binaries that it is limited to, if it has a `binary` key.
    pub binary: Option<Pattern>,
    /// The rules that it gives those tests.
    pub rules: Vec<Rule>,
    /// Its `reason`.
    pub reason: Option<String>,
    /// The last day on which it needs no review, as `YYYY-MM-DD`.
    pub review_by: Option<String>,
    /// Where its parts are in the list.
    pub spans: EntrySpans,
}

/// The byte ranges of an entry's parts in its list.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntrySpans {
    /// Its `[[table]]` header, or the whole entry if it is an inline table.
    pub header: Range<usize>,
    /// The end of its last value.
    pub end: usize,
    /// The value of its `when` or its `requires`. No kind of entry takes both.
    pub condition: Option<Range<usize>>,
    /// The value of its `review_by`.
    pub review_by: Option<Range<usize>>,
}

impl Entry {
    /// The bug that it waits on.
    pub fn bug(&self) -> Option<&Bug> {
        self.rules.iter().find_map(|rule| rule.marker.bug())
    }

    /// Whether its `binary` names this binary. An entry without that key covers every binary.
    pub fn covers_binary(&self, binary: &BinaryId) -> bool {
        self.binary.as_ref().is_none_or(|pattern| binary.is_named_by(&pattern.wildcard))
    }
}

/// A pattern that names a test, by its indices in [`Skiplist::entries`] and [`Entry::tests`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PatternMatch {
    /// The entry.
    pub entry: usize,
    /// The pattern.
    pub pattern: usize,
}

/// The entries of all lists, indexed by their patterns.
#[derive(Debug, Default)]
pub struct Skiplist {
    entries: Vec<Entry>,
    patterns: PatternIndex<PatternMatch>,
}

impl Skiplist {
    /// Indexes the entries.
    pub fn new(entries: Vec<Entry>) -> Self {
        let mut patterns = PatternIndex::default();
        for (entry, tests) in entries.iter().map(|entry| &entry.tests).enumerate() {
            for (pattern, test) in tests.iter().enumerate() {
                patterns.insert(test.wildcard.clone(), PatternMatch { entry, pattern });
            }
        }
        Self { entries, patterns }
    }

    /// The entries, in the order given.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Every pattern that names `test`, in order.
    pub fn matches(&self, binary: &BinaryId, test: &Test) -> Vec<PatternMatch> {
        let mut found = Vec::from_iter(test.names().flat_map(|name| self.patterns.find(name)));
        found.retain(|found| self.entries[found.entry].covers_binary(binary));
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Every rule for `test`: its own markers, and then those of the entries that name it.
    pub fn rules<'a>(&'a self, binary: &BinaryId, test: &'a Test) -> Vec<&'a Rule> {
        let mut matches = self.matches(binary, test);
        matches.dedup_by_key(|found| found.entry);
        let listed = matches.iter().flat_map(|found| &self.entries[found.entry].rules);
        test.rules.iter().chain(listed).collect()
    }
}
