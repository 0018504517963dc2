//! Finds patterns that name no test, and suggests what was meant.

use gpugate_capabilities::{Diagnostic, nearest};
use gpugate_rules::{Entry, Pattern};

use super::findings::Findings;
use crate::skiplist::known::{KnownTests, MatchedTests};

/// Roughly how many names are compared for all suggestions together. With 125 stale patterns
/// and 20,000 tests, comparing every name would take `check` from 0.3 s to 12 s.
const COMPARISONS: usize = 20_000;

/// Returns the number of patterns that could not be checked, as their binaries were not listed.
pub fn check(
    entries: &[Entry],
    named: &[Vec<MatchedTests<'_>>],
    known: &KnownTests,
    findings: &mut Findings,
) -> usize {
    let (mut stale, mut unchecked) = (Vec::new(), 0);
    for (entry, named) in entries.iter().zip(named) {
        let unmatched = entry.tests.iter().zip(named).filter(|(_, tests)| tests.is_empty());
        if named.iter().all(|tests| !tests.is_empty()) {
            continue;
        } else if !known.has_listed(entry) {
            unchecked += unmatched.count();
        } else if let (Some(binary), None) = (&entry.binary, known.binaries_of(entry).next()) {
            findings.error(entry, unknown_binary(binary, known));
        } else {
            stale.extend(unmatched.map(|(pattern, _)| (entry, pattern)));
        }
    }
    if !stale.is_empty() {
        let index = NameIndex::new(known, (COMPARISONS / 4 / stale.len()).max(1));
        for (entry, pattern) in stale {
            let name = pattern.wildcard.to_string();
            let message = format!("`{name}` names no test, here or in a saved lane");
            let problem = Diagnostic::new(message, pattern.span.clone());
            findings.error(entry, problem.hint(hint(&name, &index, known)));
        }
    }
    unchecked
}

fn unknown_binary(binary: &Pattern, known: &KnownTests) -> Diagnostic {
    let (name, ids) = (binary.wildcard.to_string(), known.binaries.keys().map(|id| &*id.0));
    let ids = Vec::from_iter(ids);
    let by_target = ids.iter().copied().find(|id| id.rsplit("::").next() == Some(&name));
    let hint = match by_target.or_else(|| nearest(&name, ids.iter().copied())) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "a binary's id is `package` or `package::target`, as nextest shows it".to_owned(),
    };
    let message = format!("`{name}` names no test binary, here or in a saved lane");
    Diagnostic::new(message, binary.span.clone()).hint(hint)
}

fn hint(name: &str, index: &NameIndex<'_>, known: &KnownTests) -> String {
    if let Some((id, _)) = known.binaries.iter().find(|(_, b)| b.tests.contains_key(name)) {
        return format!("it is in {id}, which `binary` leaves out");
    }
    match index.nearest(name) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "if it is gone, run `gpugate skiplist prune`; if it is built only elsewhere, \
                 run `gpugate run --save-lane NAME` there"
            .to_owned(),
    }
}

/// Test names, sorted from each end. A typo leaves one end of a name intact, so the intended name
/// is close by in one of the two orders.
struct NameIndex<'a> {
    forwards: Vec<&'a str>,
    backwards: Vec<&'a str>,
    /// How many neighbours on each side are compared.
    reach: usize,
}

impl<'a> NameIndex<'a> {
    fn new(known: &'a KnownTests, reach: usize) -> Self {
        let mut forwards = Vec::from_iter(known.tests().flat_map(|(_, known)| known.test.names()));
        forwards.sort_unstable();
        forwards.dedup();
        let mut backwards = forwards.clone();
        backwards.sort_by_cached_key(|name| Vec::from_iter(name.bytes().rev()));
        Self { forwards, backwards, reach }
    }

    fn nearest(&self, name: &str) -> Option<String> {
        let around = |names: &[&'a str], at: usize| {
            names[at.saturating_sub(self.reach)..names.len().min(at + self.reach)].to_vec()
        };
        let by_end = self.backwards.partition_point(|n| n.bytes().rev().lt(name.bytes().rev()));
        let mut close = around(&self.backwards, by_end);
        close.extend(around(&self.forwards, self.forwards.partition_point(|n| *n < name)));

        if let Some(module) = name.strip_suffix("::*") {
            let modules = close.iter().filter_map(|name| Some(name.rsplit_once("::")?.0));
            let near = nearest(module, modules).filter(|near| *near != module);
            return near.map(|module| format!("{module}::*"));
        }
        let is_module =
            close.iter().any(|n| n.strip_prefix(name).is_some_and(|r| r.starts_with("::")));
        if is_module {
            return Some(format!("{name}::*"));
        }
        let moved =
            close.iter().copied().find(|n| n.rsplit("::").next() == name.rsplit("::").next());
        nearest(name, close.iter().copied()).or(moved).map(str::to_owned)
    }
}
