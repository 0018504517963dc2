//! Skiplist entries, and finding those that name a test.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use gpugate_capabilities::Wildcard;

use crate::{BinaryId, Bug, Place, Rule, Test};

/// The kinds of entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    /// Each of them.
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
                "uncovered", "serial",
            ],
            _ => crate::notation::arguments(self.name()),
        };
        [&["tests", "binary", "review_by"], own].concat()
    }
}

/// One pattern of an entry's `tests`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern {
    /// The names that it matches.
    pub wildcard: Wildcard,
    /// Its bytes in the list.
    pub span: Range<usize>,
}

/// One entry of a skiplist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// Its kind.
    pub table: Table,
    /// The line of its header.
    pub place: Place,
    /// The bytes of its header in the list.
    pub span: Range<usize>,
    /// The tests that it names.
    pub tests: Vec<Pattern>,
    /// The binaries that it is confined to.
    pub binary: Option<Pattern>,
    /// What it says of those tests.
    pub rules: Vec<Rule>,
    /// Why.
    pub reason: Option<String>,
    /// The year, month and day by which it should be looked at again, and that date's bytes.
    pub review_by: Option<((u16, u8, u8), Range<usize>)>,
    /// Where the rest of it stands in the list.
    pub layout: Layout,
}

/// The bytes of an entry's parts in its list.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Layout {
    /// The end of its last value.
    pub end: usize,
    /// The values of its `when` and its `requires`.
    pub conditions: Vec<Range<usize>>,
}

impl Entry {
    /// The bug that it waits on.
    pub fn bug(&self) -> Option<&Bug> {
        self.rules.iter().find_map(|rule| rule.marker.bug())
    }
}

/// A pattern that names a test, by its indices in [`Skiplist::entries`] and [`Entry::tests`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Match {
    /// The entry.
    pub entry: usize,
    /// The pattern.
    pub pattern: usize,
}

/// Where in a name the text that a pattern is filed under must stand.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Anchor {
    Whole,
    Start,
    End,
    Anywhere,
}

/// The entries of all lists. Each pattern is filed under its longest plain part, so the cost of
/// a look-up does not grow with the number of entries.
#[derive(Debug, Default)]
pub struct Skiplist {
    entries: Vec<Entry>,
    exact: Shelf,
    /// Shelves of texts of one length each, so that a name is cut only where a text could fit.
    partial: BTreeMap<(Anchor, usize), Shelf>,
}

type Shelf = HashMap<String, Vec<Match>>;

impl Skiplist {
    /// Indexes the entries.
    pub fn new(entries: Vec<Entry>) -> Self {
        let mut list = Self::default();
        for (entry, patterns) in entries.iter().map(|entry| &entry.tests).enumerate() {
            for (pattern, Pattern { wildcard, .. }) in patterns.iter().enumerate() {
                let (anchor, text) = longest_part(wildcard);
                let shelf = match anchor {
                    Anchor::Whole => &mut list.exact,
                    _ => list.partial.entry((anchor, text.len())).or_default(),
                };
                shelf.entry(text.to_owned()).or_default().push(Match { entry, pattern });
            }
        }
        Self { entries, ..list }
    }

    /// The entries, in the order given.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Every pattern that names `test`, in order.
    pub fn matches(&self, binary: &BinaryId, test: &Test) -> Vec<Match> {
        let mut found = Vec::new();
        for name in test.names() {
            found.extend(self.exact.get(name).into_iter().flatten());
            for (&(anchor, length), shelf) in &self.partial {
                let Some(last) = name.len().checked_sub(length) else { continue };
                let starts = match anchor {
                    Anchor::Whole | Anchor::Start => 0..1,
                    Anchor::End => last..last + 1,
                    Anchor::Anywhere => 0..last + 1,
                };
                for start in starts {
                    if let Some(filed) = name.get(start..start + length).and_then(|t| shelf.get(t))
                    {
                        found.extend(filed.iter().filter(|m: &&Match| {
                            self.entries[m.entry].tests[m.pattern].wildcard.matches(name)
                        }));
                    }
                }
            }
        }
        found.retain(|m: &Match| {
            self.entries[m.entry].binary.as_ref().is_none_or(|b| binary.is_named_by(&b.wildcard))
        });
        found.sort_unstable();
        found.dedup();
        found
    }

    /// All that is said of `test`: its own markers, then those of the entries that name it.
    pub fn rules<'a>(&'a self, binary: &BinaryId, test: &'a Test) -> Vec<&'a Rule> {
        let mut matches = self.matches(binary, test);
        matches.dedup_by_key(|found| found.entry);
        let listed = matches.iter().flat_map(|found| &self.entries[found.entry].rules);
        test.rules.iter().chain(listed).collect()
    }
}

fn longest_part(wildcard: &Wildcard) -> (Anchor, &str) {
    let [head, middle @ .., tail] = wildcard.parts() else {
        return (Anchor::Whole, &wildcard.parts()[0]);
    };
    let inner = middle.iter().map(|part| (Anchor::Anywhere, part.as_str()));
    let parts = inner.chain([(Anchor::End, tail.as_str())]);
    parts.fold(
        (Anchor::Start, head),
        |best, part| {
            if part.1.len() > best.1.len() { part } else { best }
        },
    )
}
