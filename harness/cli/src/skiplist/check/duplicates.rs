//! Patterns that add nothing to what is said elsewhere.

use std::collections::HashMap;

use gpugate_capabilities::Diagnostic;
use gpugate_rules::{Match, Skiplist};

use super::Findings;
use crate::skiplist::claim::{self, Claim};
use crate::skiplist::known::Named;

/// A pattern that is repeated is an error. One that a wider pattern or a marker in source covers
/// is a warning, since that depends on the tests that exist today.
pub fn check(skiplist: &Skiplist, named: &[Vec<Named<'_>>], findings: &mut Findings) {
    let entries = skiplist.entries();
    let claims = Vec::from_iter(entries.iter().map(|e| (claim::scope(e), Claim::of(&e.rules))));
    let mut first = HashMap::new();
    for (index, (entry, said)) in entries.iter().zip(&claims).enumerate() {
        let (scope, claim) = said;
        for (pattern, tests) in entry.tests.iter().zip(&named[index]) {
            let (name, span) = (&pattern.wildcard, pattern.span.clone());
            let earlier = first.entry((said, name)).or_insert((&entry.place, span.start));
            if *earlier != (&entry.place, span.start) {
                let problem = Diagnostic::new(format!("duplicate entry for `{name}`"), span);
                findings.error(entry, problem.hint(format!("{} says the same", earlier.0)));
                continue;
            }
            let [(binary, known), ..] = tests[..] else { continue };
            let is_wider = |other: &Match| {
                let (its_scope, its_claim) = &claims[other.entry];
                let its_name = &entries[other.entry].tests[other.pattern].wildcard;
                (its_scope, its_name) != (scope, name)
                    && (its_scope == scope || its_scope == "*")
                    && claim.is_within(its_claim)
                    && (its_name.matches(&name.to_string())
                        || name.parts().len() == 1 && name.parts()[0] == known.test.name)
            };
            let listed = skiplist.matches(binary, &known.test).into_iter().find(is_wider);
            let is_marked =
                || tests.iter().all(|(_, t)| claim.is_within(&Claim::of(&t.test.rules)));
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
