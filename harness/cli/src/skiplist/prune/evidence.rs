//! Weighs what runs and lanes say of whether an xfail or a skip is still needed.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_capabilities::{Machine, Names, Truth};
use gpugate_rules::{
    BinaryId, Entry, Lane, Marker, Outcome, Plan, Planner, ResultRecord, Skiplist, Table, Test,
    Verdict,
};

use crate::likeness::are_alike;
use crate::records::Run;
use crate::report::words::some;
use crate::skiplist::claim::{applies, word};
use crate::skiplist::known::{Known, Named};
use crate::skiplist::sites::{Site, records_of};
use crate::skiplist::spots::Spots;

/// What is to become of a pattern, and why.
pub enum Finding {
    Goes(String),
    /// There is a sign that it is stale, but it is still needed.
    Stays(String),
}

/// What one machine says of one test under one entry.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Passes,
    Fails,
    PassesAndFails,
    Unrecorded,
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

/// A machine on which an entry may be needed, and the runs that speak for it.
struct Witness<'a> {
    label: String,
    machine: &'a Machine,
    lane: Option<&'a Lane>,
    runs: Vec<&'a Run>,
}

impl<'a> Evidence<'a> {
    pub fn new(
        sites: &'a [Site],
        known: &'a Known,
        skiplist: &'a Skiplist,
        names: &'a Names,
    ) -> Self {
        let of_site = |site: &'a Site| Witness {
            label: site.label(),
            machine: &site.machine,
            lane: None,
            runs: site.runs.iter().collect(),
        };
        let of_lane = |lane: &'a Lane| {
            let speaking = |site: &'a Site| {
                let is_alike = are_alike(&site.machine, &lane.machine);
                site.runs
                    .iter()
                    .filter(move |run| run.lane.as_ref().map_or(is_alike, |l| *l == lane.name))
            };
            let (label, runs) =
                (format!("lane {}", lane.name), sites.iter().flat_map(speaking).collect());
            Witness { label, machine: &lane.machine, lane: Some(lane), runs }
        };
        let witnesses =
            Vec::from_iter(sites.iter().map(of_site).chain(known.lanes.iter().map(of_lane)));
        let spots = Spots::new(witnesses.iter().map(|witness| witness.machine).collect(), names);
        Self { sites, known, skiplist, names, witnesses, spots }
    }

    fn results(&self, binary: &BinaryId, test: &str) -> impl Iterator<Item = &'a ResultRecord> {
        let runs = self.sites.iter().flat_map(|site| &site.runs);
        runs.filter_map(|run| records_of(run, binary, test)).flat_map(|records| &records.results)
    }

    /// What to do with a pattern of `entry` that names these `tests`, if any of them has passed.
    pub fn weigh(&mut self, entry: &Entry, tests: &Named<'_>) -> Option<Finding> {
        let proof = proof(&entry.rules[0].marker)?;
        let results = tests.iter().flat_map(|(id, known)| self.results(id, &known.test.name));
        results.map(|result| result.judgement.verdict).find(|verdict| *verdict == proof)?;

        let mut seen = BTreeMap::<Standing, (BTreeSet<usize>, BTreeSet<&str>)>::new();
        for (index, witness) in self.witnesses.iter().enumerate() {
            let truth = applies(&entry.rules, witness.machine, self.names);
            for (binary, known) in tests.iter().filter(|_| truth != Truth::False) {
                // An undecided entry had no part in a run, but a lane's runs decide for themselves.
                let proof = (truth == Truth::True || witness.lane.is_some()).then_some(proof);
                if let Some(standing) =
                    self.standing(witness, (binary, &known.test), entry.table, proof)
                {
                    let (witnesses, tests) = seen.entry(standing).or_default();
                    witnesses.insert(index);
                    tests.insert(&known.test.name);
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

    /// Nothing, where the test is not there, or would not run whatever the skips say.
    fn standing(
        &self,
        witness: &Witness<'_>,
        (binary, test): (&BinaryId, &Test),
        table: Table,
        proof: Option<Verdict>,
    ) -> Option<Standing> {
        let records = Vec::from_iter(
            witness.runs.iter().filter_map(|run| records_of(run, binary, &test.name)),
        );
        let judgements = || records.iter().flat_map(|r| &r.results).map(|result| &result.judgement);
        let passes = judgements().any(|judgement| Some(judgement.verdict) == proof);
        match (passes, judgements().any(|j| matches!(j.outcome, Outcome::Failed(..)))) {
            (true, true) => return Some(Standing::PassesAndFails),
            (true, false) => return Some(Standing::Passes),
            (false, true) => return Some(Standing::Fails),
            (false, false) => {}
        }
        let is_absent = match witness.lane {
            Some(lane) => {
                let listed = lane.suite.as_ref().map(|suite| suite.tests.get(binary));
                let is_unlisted =
                    listed.is_some_and(|names| names.is_none_or(|n| !n.contains(&test.name)));
                // A lane that was saved before the test was written does not list it either.
                let may_be_new = witness.runs.is_empty()
                    && self.known.binaries[binary].tests[&test.name].is_built;
                is_unlisted && records.is_empty() && !may_be_new
                    || lane.allows_body_skip(binary, &test.name)
            }
            None => records.is_empty(),
        };
        let is_idle = judgements()
            .any(|judgement| matches!(judgement.outcome, Outcome::Skipped(_)))
            || table == Table::Xfail
                && !records.is_empty()
                && records.iter().all(|r| !r.is_meant_to_run());
        let mut rules = self.skiplist.rules(binary, test);
        rules.retain(|rule| !matches!(rule.marker, Marker::Skip { .. }));
        let harness = self.known.binaries[binary].harness();
        let plan = Planner { machine: witness.machine, names: self.names, harness }.plan(&rules);
        (!is_absent && !is_idle && !matches!(plan, Plan::Skip(_))).then_some(Standing::Unrecorded)
    }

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

/// The verdict that speaks against a marker. A pass says nothing of one that allows for passes.
fn proof(marker: &Marker) -> Option<Verdict> {
    match marker {
        Marker::Xfail { strict: true, .. } => Some(Verdict::UnexpectedPass),
        Marker::Skip { .. } => Some(Verdict::SkipNotNeeded),
        _ => None,
    }
}
