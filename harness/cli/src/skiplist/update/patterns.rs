//! Finds patterns that name just the given tests, and still do when an rstest case is added.

use std::collections::{BTreeSet, HashMap};

use gpugate_capabilities::Wildcard;
use gpugate_rules::{Harness, Table, Test};

use crate::skiplist::known::{KnownBinary, KnownTest};

/// Patterns for just these `tests` of `binary`. A `[[require]]` names the widest module whose
/// tests are all among them, so that it also covers tests that are added later.
pub fn naming(tests: &BTreeSet<&str>, binary: &KnownBinary, table: Table) -> Vec<Wildcard> {
    let is_chosen = |test: &Test| tests.contains(&*test.name);
    // These remember whether a module or a function is chosen whole. Without them, `update` takes
    // three times as long on 20,000 failures in modules of 200.
    let (mut modules, mut functions) = (HashMap::new(), HashMap::new());
    let mut pattern_for = |known: &KnownTest| {
        let function = rstest_function(known, binary);
        let path = function.unwrap_or(&known.test.name);
        for (at, _) in path.match_indices("::").filter(|_| table == Table::Require) {
            let start = format!("{}::", &path[..at]);
            let is_whole = *modules.entry(start.clone()).or_insert_with(|| {
                binary.starting_with(&start).nth(1).is_some()
                    && binary.starting_with(&start).all(|t| is_chosen(t) || t.ignored.is_some())
            });
            if is_whole {
                return Wildcard::new(&format!("{}*", Wildcard::exactly(&start)));
            }
        }
        let exact = Wildcard::exactly(&known.test.name);
        let Some(function) = function else { return exact };
        let start = format!("{function}::");
        let cases = || binary.starting_with(&start);
        if *functions.entry(start.clone()).or_insert_with(|| cases().all(is_chosen)) {
            // Only a manifest shows that the function's own name covers its cases.
            return match known.is_built {
                true => Wildcard::exactly(function),
                false => Wildcard::new(&format!("{}*", Wildcard::exactly(&start))),
            };
        }
        let loose = without_indices(&start, &known.test.name[start.len()..]);
        let is_safe = cases().all(|case| !loose.matches(&case.name) || is_chosen(case));
        if is_safe && loose.matches(&known.test.name) { loose } else { exact }
    };
    let patterns = BTreeSet::from_iter(tests.iter().map(|name| pattern_for(&binary.tests[*name])));
    patterns.into_iter().collect()
}

/// The rstest function that this test is a case of. Without a manifest the function is guessed from
/// the name, and only a `case_N` is taken for a case.
fn rstest_function<'a>(known: &'a KnownTest, binary: &KnownBinary) -> Option<&'a str> {
    let function = known.test.function.as_deref()?;
    let case = known.test.name.strip_prefix(function)?.strip_prefix("::")?;
    let is_certain = known.is_built && binary.harness() == Harness::Gpugate;
    (is_certain || case.starts_with("case_")).then_some(function)
}

/// rstest numbers cases and values by position, and pads the numbers from the tenth on. So
/// `case_3_big` becomes `case_*_big`, and `case_3`, which has nothing else to go by, `case_*3`.
fn without_indices(start: &str, case: &str) -> Wildcard {
    let loosen = |segment: &str| {
        let mut words =
            Vec::from_iter(segment.split('_').map(|w| Wildcard::exactly(w).to_string()));
        let is_index = |word: &String| word.parse::<u32>().is_ok();
        match words.iter().skip(1).position(is_index).map(|at| at + 1) {
            Some(at) if at + 1 == words.len() => words[at].insert(0, '*'),
            Some(at) => words[at] = "*".to_owned(),
            None => {}
        }
        words.join("_")
    };
    let segments = Vec::from_iter(case.split("::").map(loosen));
    Wildcard::new(&format!("{}{}", Wildcard::exactly(start), segments.join("::")))
}
