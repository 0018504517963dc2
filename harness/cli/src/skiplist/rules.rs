//! Compares rules, names them, and tells where they apply.

use std::collections::BTreeSet;

use gpugate_capabilities::{Condition, Machine, Names, Scope, Truth};
use gpugate_rules::{Bug, Entry, Marker, Rule};

/// Rules in a form that is equal whenever they have the same effect. It leaves out their reasons,
/// their order, and the order of the operands in their conditions.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct CanonicalRules(BTreeSet<String>);

impl CanonicalRules {
    pub fn of(rules: &[Rule]) -> Self {
        let canonical = |rule: &Rule| {
            let when = rule.when.as_ref().map(Condition::canonical);
            format!("{} when {when:?}", canonical_marker(&rule.marker))
        };
        Self(rules.iter().map(canonical).collect())
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }
}

/// An entry without its tests, in a form that is equal whenever two entries have the same effect.
#[derive(PartialEq, Eq, Hash)]
pub struct CanonicalEntry {
    /// Its `binary`, or `*`. Binary ids treat `-` and `_` alike, so this has only `_`.
    pub binary: String,
    pub rules: CanonicalRules,
}

impl CanonicalEntry {
    pub fn of(entry: &Entry) -> Self {
        let binary = entry.binary.as_ref().map_or("*".to_owned(), |it| it.wildcard.to_string());
        Self { binary: binary.replace('-', "_"), rules: CanonicalRules::of(&entry.rules) }
    }
}

fn canonical_marker(marker: &Marker) -> String {
    let (name, bug) = (marker_name(marker), marker.bug().map(Bug::tracker));
    match marker {
        Marker::Xfail { expected, .. } | Marker::Flaky { expected, .. } => {
            format!("{name} {bug:?} {:?} {:?}", expected.matches, expected.outcome)
        }
        Marker::Requires(condition) => format!("requires {}", condition.canonical()),
        _ => format!("{name} {bug:?}"),
    }
}

/// A marker's text, without its reason or its bug.
pub fn marker_name(marker: &Marker) -> String {
    let text = marker.to_string();
    match (marker, text.split_once(" (")) {
        (Marker::Requires(_), _) | (_, None) => text,
        (_, Some((name, _))) => name.to_owned(),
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
