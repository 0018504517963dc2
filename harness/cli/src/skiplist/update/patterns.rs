//! Names a set of tests in patterns that name no other, and that outlive a new rstest case.

use std::collections::{BTreeSet, HashMap};

use gpugate_capabilities::Wildcard;
use gpugate_rules::{Harness, Test};

use crate::skiplist::known::{Binary, KnownTest};

/// Patterns for just these `tests` of `binary`. With `by_module`, a module in which every test is
/// among them is named as a whole, so that its next test is too.
pub fn naming(tests: &BTreeSet<&str>, binary: &Binary, by_module: bool) -> Vec<Wildcard> {
    let is_chosen = |test: &Test| tests.contains(&*test.name);
    let (mut modules, mut functions) = (HashMap::new(), HashMap::new());
    let mut pattern_for = |known: &KnownTest| {
        let function = rstest_function(known, binary);
        let module = function.unwrap_or(&known.test.name).rsplit_once("::");
        if let Some((module, _)) = module.filter(|_| by_module) {
            let start = format!("{module}::");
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

/// Where the function is guessed from a test's name, only `case_N` is trusted.
fn rstest_function<'a>(known: &'a KnownTest, binary: &Binary) -> Option<&'a str> {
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
