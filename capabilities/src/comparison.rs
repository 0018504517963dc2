//! What a condition asks of an environment variable's value.
//!
//! A value may be a secret, so it never becomes a reading. Each comparison is a true-or-false fact
//! of its own, which the probe settles on the spot.

use std::collections::BTreeSet;

use crate::wildcard::Wildcard;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Comparison {
    /// `== 'text'`, or `in ['a', 'b']`. As a set, it is one fact in whatever order it is written.
    OneOf(BTreeSet<String>),
    /// `~ 'pattern'`.
    Like(Wildcard),
}

#[cfg(feature = "probe")]
impl Comparison {
    /// A value that is not Unicode equals no text, but a wildcard can cover its stray bytes.
    pub fn accepts(&self, value: &std::ffi::OsStr) -> bool {
        match self {
            Self::OneOf(texts) => value.to_str().is_some_and(|text| texts.contains(text)),
            Self::Like(pattern) => pattern.matches(&value.to_string_lossy()),
        }
    }
}
