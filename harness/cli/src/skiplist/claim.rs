//! What rules say, in a form that is equal whenever they say the same.

use std::collections::BTreeSet;

use gpugate_capabilities::{Condition, Machine, Names, Scope, Truth};
use gpugate_rules::{Bug, Entry, Marker, Rule};

/// Rules without their reasons, their order or the order of their conditions' operands.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Claim(BTreeSet<(String, Option<String>)>);

impl Claim {
    pub fn of(rules: &[Rule]) -> Self {
        let said = |rule: &Rule| (gist(&rule.marker), rule.when.as_ref().map(Condition::canonical));
        Self(rules.iter().map(said).collect())
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }
}

fn gist(marker: &Marker) -> String {
    let (word, bug) = (word(marker), marker.bug().map(Bug::tracker));
    match marker {
        Marker::Xfail { expected, .. } | Marker::Flaky { expected, .. } => {
            format!("{word} {bug:?} {:?} {:?}", expected.matches, expected.outcome)
        }
        Marker::Skip { .. } | Marker::ThreadUnsafe { .. } | Marker::Uncovered(_) => {
            format!("{word} {bug:?}")
        }
        Marker::Requires(condition) => format!("requires {}", condition.canonical()),
        _ => word,
    }
}

/// A marker without its reason or its bug.
pub fn word(marker: &Marker) -> String {
    let text = marker.to_string();
    match (marker, text.split_once(" (")) {
        (Marker::Requires(_), _) | (_, None) => text,
        (_, Some((word, _))) => word.to_owned(),
    }
}

/// Whether any of the rules applies on any device of `machine`.
pub fn applies<'a>(
    rules: impl IntoIterator<Item = &'a Rule>,
    machine: &Machine,
    names: &Names,
) -> Truth {
    let on_any_device = |when: &Condition| {
        let decide = |device| when.decide(Scope { machine, device, names });
        machine.viewpoints().map(decide).fold(Truth::False, Truth::max)
    };
    let truths =
        rules.into_iter().map(|rule| rule.when.as_ref().map_or(Truth::True, on_any_device));
    truths.fold(Truth::False, Truth::max)
}

/// An entry's `binary`, spelt so that two which name the same binaries are equal.
pub fn scope(entry: &Entry) -> String {
    entry.binary.as_ref().map_or("*".to_owned(), |b| b.wildcard.to_string().replace('-', "_"))
}
