//! Tests, as a binary describes them.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use gpugate_capabilities::{Condition, Fact, FormatVersion, Names, Wildcard, did_you_mean};
use serde::{Deserialize, Serialize};

use crate::{Marker, Place, Rule};

/// A test binary's id, as nextest spells it: `package` or `package::target`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BinaryId(pub Arc<str>);

impl BinaryId {
    /// Whether `pattern` names this binary. `-` and `_` are alike, since a binary run by
    /// `cargo test` knows only its crate's name, in which cargo has replaced the one by the other.
    pub fn is_named_by(&self, pattern: &Wildcard) -> bool {
        let alike = |text: &str| text.replace('-', "_");
        pattern.matches(&self.0)
            || Wildcard::new(&alike(&pattern.to_string())).matches(&alike(&self.0))
    }
}

impl From<&str> for BinaryId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

impl fmt::Display for BinaryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What runs a binary's tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Harness {
    /// `gpugate::main!()`. A test needs one GPU unless it says otherwise.
    Gpugate,
    /// gpugate's drop-in for libtest. A plain `#[test]` needs what skiplists say, and no more.
    DropIn,
    /// One that knows nothing of gpugate. A test needs what skiplists say, and no more.
    Foreign,
}

/// What a test binary holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// The version of this format.
    pub format: FormatVersion,
    /// The binary.
    pub binary: BinaryId,
    /// What runs it.
    pub harness: Harness,
    /// Its tests.
    pub tests: Vec<Test>,
    /// The names that its `#[gpugate::fact]` functions define, without `custom.`.
    pub custom_facts: Vec<String>,
    /// The conditions that its bodies ask with `holds!`.
    pub asked: Vec<(Condition, Place)>,
}

impl Manifest {
    /// The facts that must be read to plan tests with these `rules`, to answer `holds!`, and to
    /// decide `expect`. It is an error to name a custom fact that nothing defines, or two things do.
    pub fn needed_facts(
        &self,
        rules: &[Vec<&Rule>],
        expect: Option<&Condition>,
        names: &Names,
    ) -> Result<BTreeSet<Fact>, String> {
        let mut known: Vec<&str> = self.custom_facts.iter().map(String::as_str).collect();
        known.extend(names.iter().map(|(name, _)| name));
        known.sort_unstable();
        if let Some(pair) = known.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(format!("`custom.{}` is defined twice in {}", pair[0], self.binary));
        }
        let marked =
            rules.iter().flatten().flat_map(|r| r.conditions().map(|c| (c, Some(&r.place))));
        let asked = self.asked.iter().map(|(condition, place)| (condition, Some(place)));
        let mut needed = BTreeSet::new();
        for (condition, place) in marked.chain(asked).chain(expect.map(|expect| (expect, None))) {
            for fact in condition.facts(names) {
                if let Some(name) = fact.custom_name().filter(|name| !known.contains(name)) {
                    let place = place.map_or("GPUGATE_EXPECT".to_owned(), Place::to_string);
                    let hint = match known.is_empty() {
                        true => {
                            "define it with `#[gpugate::fact]`, or in .config/gpugate.toml".into()
                        }
                        false => did_you_mean(name, &known),
                    };
                    return Err(format!("{place}: {} knows no `{fact}`: {hint}", self.binary));
                }
                needed.insert(fact);
            }
        }
        Ok(needed)
    }
}

/// One test.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Test {
    /// Its name: the path of its function, and of its rstest case.
    pub name: String,
    /// The path of its function, if it is an rstest case.
    pub function: Option<String>,
    /// Where it is defined, if that is known.
    pub place: Option<Place>,
    /// The reason given by its `#[ignore]`, which may be empty.
    pub ignored: Option<String>,
    /// The text of its `#[should_panic(expected = ...)]`, where that is known.
    pub expected_panic: Option<String>,
    /// The markers in its source, and in its modules'.
    pub rules: Vec<Rule>,
}

impl Test {
    /// A test known by its name alone. rstest's cases are told by the shape of their names:
    /// `case_1`, `case_02_small`, and `bytes_1_64` for a value.
    pub fn named(name: &str) -> Self {
        let is_number = |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_digit());
        let is_generated = |segment: &str| {
            let words: Vec<&str> = segment.split('_').collect();
            match &words[..] {
                ["case", index, ..] => is_number(index),
                [_, middle @ .., _] => middle.iter().copied().any(is_number),
                _ => false,
            }
        };
        let mut function = name;
        while let Some((parent, _)) = function.rsplit_once("::").filter(|(_, s)| is_generated(s)) {
            function = parent;
        }
        let function = (function != name).then(|| function.to_owned());
        Self { name: name.to_owned(), function, ..Self::default() }
    }

    /// The reason of its `#[ignore]`, unless one of its `rules` lifts that.
    pub fn ignored_under(&self, rules: &[&Rule]) -> Option<&str> {
        self.ignored
            .as_deref()
            .filter(|_| rules.iter().all(|rule| rule.marker != Marker::RunIgnored))
    }

    /// The names that a pattern may match it by.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [Some(&self.name), self.function.as_ref()].into_iter().flatten().map(String::as_str)
    }
}
