//! Finds patterns that another entry, or a marker in source, makes redundant.

use std::collections::HashMap;

use gpugate_capabilities::Diagnostic;
use gpugate_rules::{PatternMatch, Skiplist};

use super::findings::Findings;
use crate::skiplist::known::MatchedTests;
use crate::skiplist::rules::{CanonicalEntry, CanonicalRules};

/// A pattern that is repeated is an error. One that a wider pattern or a marker in source covers
/// is a warning, since that depends on the tests that exist today.
pub fn check(skiplist: &Skiplist, named: &[Vec<MatchedTests<'_>>], findings: &mut Findings) {
    let entries = skiplist.entries();
    let canonical = Vec::from_iter(entries.iter().map(CanonicalEntry::of));
    let mut first = HashMap::new();
    for (index, (entry, ours)) in entries.iter().zip(&canonical).enumerate() {
        for (pattern, tests) in entry.tests.iter().zip(&named[index]) {
            let (name, span) = (&pattern.wildcard, pattern.span.clone());
            let (place, start) = *first.entry((ours, name)).or_insert((&entry.place, span.start));
            if (place, start) != (&entry.place, span.start) {
                let problem = Diagnostic::new(format!("duplicate entry for `{name}`"), span);
                findings.error(entry, problem.hint(format!("{place} says the same")));
                continue;
            }
            let [(binary, known), ..] = tests[..] else { continue };
            let is_wider = |other: &PatternMatch| {
                let theirs = &canonical[other.entry];
                let their_name = &entries[other.entry].tests[other.pattern].wildcard;
                (&theirs.binary, their_name) != (&ours.binary, name)
                    && (theirs.binary == ours.binary || theirs.binary == "*")
                    && ours.rules.is_subset(&theirs.rules)
                    && (their_name.matches(&name.to_string())
                        || name.parts().len() == 1 && name.parts()[0] == known.test.name)
            };
            let listed = skiplist.matches(binary, &known.test).into_iter().find(is_wider);
            let is_marked = || {
                tests.iter().all(|(_, t)| ours.rules.is_subset(&CanonicalRules::of(&t.test.rules)))
            };
            let hint = match (listed, &known.test.place) {
                (Some(other), _) => format!("{} covers it", entries[other.entry].place),
                (None, Some(place)) if is_marked() => {
                    format!("the test at {place} has this marker")
                }
                _ => continue,
            };
            let problem = Diagnostic::new(format!("`{name}` adds nothing"), span);
            findings.warning(entry, problem.hint(hint));
        }
    }
}
