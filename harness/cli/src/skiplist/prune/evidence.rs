//! Weighs what runs and lanes say of whether an xfail or a skip is still needed.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_capabilities::Names;
use gpugate_rules::{BinaryId, Entry, Marker, ResultRecord, Skiplist};

use super::witness::{Question, Standing, Witness, proof};
use crate::records::Run;
use crate::skiplist::claim::word;
use crate::skiplist::known::{Known, Named};
use crate::skiplist::sites::Site;
use crate::skiplist::spots::Spots;
use crate::words::some;

/// What is to become of a pattern, and why.
pub enum Finding {
    Goes(String),
    /// There is a sign that it is stale, but it is still needed.
    Stays(String),
}

pub struct Evidence<'a> {
    sites: &'a [Site],
    known: &'a Known,
    skiplist: &'a Skiplist,
    names: &'a Names,
    /// The sites of the runs, and then the lanes.
    witnesses: Vec<Witness<'a>>,
    spots: Spots<'a>,
}

impl<'a> Evidence<'a> {
    pub fn new(
        sites: &'a [Site],
        known: &'a Known,
        skiplist: &'a Skiplist,
        names: &'a Names,
    ) -> Self {
        let lanes = known.lanes.iter().map(|lane| Witness::of_lane(lane, sites));
        let witnesses = Vec::from_iter(sites.iter().map(Witness::of_site).chain(lanes));
        let spots = Spots::new(witnesses.iter().map(|witness| witness.machine).collect(), names);
        Self { sites, known, skiplist, names, witnesses, spots }
    }

    fn results(&self, binary: &BinaryId, test: &str) -> impl Iterator<Item = &'a ResultRecord> {
        let runs = self.sites.iter().flat_map(|site| &site.runs);
        runs.filter_map(|run| run.records_of(binary, test)).flat_map(|records| &records.results)
    }

    /// What to do with a pattern of `entry` that names these `tests`, if any of them has passed.
    pub fn weigh(&mut self, entry: &Entry, tests: &Named<'_>) -> Option<Finding> {
        let rule = &entry.rules[0];
        let proof = proof(&rule.marker)?;
        let results = tests.iter().flat_map(|(id, known)| self.results(id, &known.test.name));
        results.map(|result| result.judgement.verdict).find(|verdict| *verdict == proof)?;

        let mut seen = BTreeMap::<Standing, (BTreeSet<usize>, BTreeSet<&str>)>::new();
        for &(binary, test) in tests {
            let mut unskipped = self.skiplist.rules(binary, &test.test);
            unskipped.retain(|rule| !matches!(rule.marker, Marker::Skip { .. }));
            let harness = self.known.binaries[binary].harness();
            let question = Question { rule, binary, harness, test, unskipped, names: self.names };
            for (index, witness) in self.witnesses.iter().enumerate() {
                if let Some(standing) = witness.standing(&question) {
                    let (witnesses, tests) = seen.entry(standing).or_default();
                    witnesses.insert(index);
                    tests.insert(&test.test.name);
                }
            }
        }
        let (passed_on, passed) = seen.remove(&Standing::Passes).unwrap_or_default();
        if seen.is_empty() {
            passed_on.iter().find(|&&index| index < self.sites.len())?;
            return Some(Finding::Goes(format!("it now passes on {}", self.labels(&passed_on))));
        }
        let mut parts = Vec::new();
        if !passed.is_empty() {
            parts.push(format!("{} passed on {}", some(&passed, 3), self.labels(&passed_on)));
        }
        for (standing, (witnesses, tests)) in &seen {
            let verb = match standing {
                Standing::Unrecorded => "has no record on",
                Standing::PassesAndFails => "both passed and failed on",
                _ => "still fails on",
            };
            parts.push(format!("{} {verb} {}", some(tests, 3), self.labels(witnesses)));
        }
        let needed_on = BTreeSet::from_iter(seen.values().flat_map(|(on, _)| on).copied());
        let needed = BTreeSet::from_iter(seen.values().flat_map(|(_, tests)| tests).copied());
        let advice = if seen.contains_key(&Standing::PassesAndFails) {
            "Make it a `[[flaky]]`".to_owned()
        } else if passed.is_empty() {
            return None;
        } else if passed.is_disjoint(&needed) {
            format!("Narrow `tests` to {}", some(&needed, 6))
        } else {
            self.narrower(entry, &needed_on, &passed_on)
        };
        Some(Finding::Stays(format!("{}. {advice}", parts.join("; "))))
    }

    /// A site is named only if no lane among them stands for its runs.
    fn labels(&self, witnesses: &BTreeSet<usize>) -> String {
        let lanes = witnesses.range(self.sites.len()..).map(|&index| &self.witnesses[index]);
        let is_told =
            |run: &&Run| lanes.clone().any(|lane| lane.runs.iter().any(|r| std::ptr::eq(*r, *run)));
        let all = witnesses.iter().map(|&index| &self.witnesses[index]);
        let distinct =
            all.filter(|witness| witness.lane.is_some() || !witness.runs.iter().all(is_told));
        some(distinct.map(|witness| &witness.label), 4)
    }

    fn narrower(
        &mut self,
        entry: &Entry,
        needed: &BTreeSet<usize>,
        passed: &BTreeSet<usize>,
    ) -> String {
        let spots = |on: &BTreeSet<usize>| {
            BTreeSet::from_iter(on.iter().flat_map(|&at| self.spots.of(at, &[])))
        };
        let (inside, outside) = (spots(needed), spots(passed));
        match (self.spots.separate(&inside, &outside).flatten(), &entry.rules[0].when) {
            (Some(found), None) => format!("Narrow it with `when = \"{found}\"`"),
            (Some(found), Some(_)) => format!("Narrow `when` to where `{found}`"),
            (None, _) => "Narrow `when` and `tests` to leave out what passed".to_owned(),
        }
    }

    /// The markers in source that the records speak against, which only a person can remove.
    pub fn stale_markers(&self) -> String {
        let mut stale = BTreeMap::<_, BTreeSet<&str>>::new();
        for (binary, known) in self.known.tests().filter(|(_, known)| !known.test.rules.is_empty())
        {
            for judgement in self.results(binary, &known.test.name).map(|result| &result.judgement)
            {
                let blamed = known.test.rules.iter().filter(|rule| {
                    proof(&rule.marker) == Some(judgement.verdict)
                        && judgement.rule.as_ref() == Some(&rule.place)
                });
                for rule in blamed {
                    stale
                        .entry((&rule.place, word(&rule.marker)))
                        .or_default()
                        .insert(&known.test.name);
                }
            }
        }
        let line = |((place, word), tests)| {
            format!(
                "{place}: {} passed in spite of this {word}: remove or narrow it by hand.\n",
                some(tests, 3)
            )
        };
        stale.into_iter().map(line).collect()
    }
}
