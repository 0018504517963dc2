//! Decides from recorded passes whether an xfail or a skip is still needed.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_capabilities::Names;
use gpugate_rules::{BinaryId, Entry, Marker, ResultRecord, Skiplist};

use super::evidence::{MachineEvidence, Observation, RuleOnTest, stale_verdict};
use crate::records::RunRecords;
use crate::skiplist::known::{KnownTests, MatchedTests};
use crate::skiplist::machine_runs::MachineRuns;
use crate::skiplist::rules::marker_name;
use crate::skiplist::when_finder::{FoundWhen, WhenFinder};
use crate::words::first_few;

/// What to do with a pattern, and why.
pub enum PruneDecision {
    Remove(String),
    /// It looks stale in some way, but is still needed.
    Keep(String),
}

/// The tests that share an [`Observation`], and the indices of the machines that showed it.
#[derive(Default)]
struct Observed<'a> {
    machines: BTreeSet<usize>,
    tests: BTreeSet<&'a str>,
}

pub struct PassCheck<'a> {
    recorded: &'a [MachineRuns],
    known: &'a KnownTests,
    skiplist: &'a Skiplist,
    names: &'a Names,
    /// One for each of `recorded`, and then one for each lane.
    machines: Vec<MachineEvidence<'a>>,
    finder: WhenFinder<'a>,
}

impl<'a> PassCheck<'a> {
    pub fn new(
        recorded: &'a [MachineRuns],
        known: &'a KnownTests,
        skiplist: &'a Skiplist,
        names: &'a Names,
    ) -> Self {
        let lanes = known.lanes.iter().map(|lane| MachineEvidence::of_lane(lane, recorded));
        let machines = Vec::from_iter(recorded.iter().map(MachineEvidence::of_runs).chain(lanes));
        let finder =
            WhenFinder::new(machines.iter().map(|evidence| evidence.machine).collect(), names);
        Self { recorded, known, skiplist, names, machines, finder }
    }

    fn results(&self, binary: &BinaryId, test: &str) -> impl Iterator<Item = &'a ResultRecord> {
        let runs = self.recorded.iter().flat_map(|group| &group.runs);
        runs.filter_map(|run| run.records_of(binary, test)).flat_map(|records| &records.results)
    }

    /// What to do with a pattern of `entry` that names these `tests`, if any of them has passed.
    pub fn decide(&mut self, entry: &Entry, tests: &MatchedTests<'_>) -> Option<PruneDecision> {
        let rule = &entry.rules[0];
        let stale = stale_verdict(&rule.marker)?;
        let results = tests.iter().flat_map(|(id, known)| self.results(id, &known.test.name));
        results.map(|result| result.judgement.verdict).find(|verdict| *verdict == stale)?;

        let mut seen = BTreeMap::<Observation, Observed<'_>>::new();
        for &(binary, test) in tests {
            let mut unskipped = self.skiplist.rules(binary, &test.test);
            unskipped.retain(|rule| !matches!(rule.marker, Marker::Skip { .. }));
            let harness = self.known.binaries[binary].harness();
            let query = RuleOnTest { rule, binary, harness, test, unskipped, names: self.names };
            for (index, evidence) in self.machines.iter().enumerate() {
                if let Some(observation) = evidence.observation(&query) {
                    let Observed { machines, tests } = seen.entry(observation).or_default();
                    machines.insert(index);
                    tests.insert(&test.test.name);
                }
            }
        }
        let Observed { machines: passed_on, tests: passed } =
            seen.remove(&Observation::Passes).unwrap_or_default();
        if seen.is_empty() {
            passed_on.iter().find(|&&index| index < self.recorded.len())?;
            let machines = self.labels(&passed_on);
            return Some(PruneDecision::Remove(format!("it now passes on {machines}")));
        }
        let mut parts = Vec::new();
        if !passed.is_empty() {
            parts.push(format!("{} passed on {}", first_few(&passed, 3), self.labels(&passed_on)));
        }
        for (observation, Observed { machines, tests }) in &seen {
            let verb = match observation {
                Observation::Unrecorded => "has no record on",
                Observation::PassesAndFails => "both passed and failed on",
                _ => "still fails on",
            };
            parts.push(format!("{} {verb} {}", first_few(tests, 3), self.labels(machines)));
        }
        let needed_on = BTreeSet::from_iter(seen.values().flat_map(|it| &it.machines).copied());
        let needed = BTreeSet::from_iter(seen.values().flat_map(|it| &it.tests).copied());
        let advice = if seen.contains_key(&Observation::PassesAndFails) {
            "Make it a `[[flaky]]`".to_owned()
        } else if passed.is_empty() {
            return None;
        } else if passed.is_disjoint(&needed) {
            format!("Narrow `tests` to {}", first_few(&needed, 6))
        } else {
            self.advise_narrowing(entry, &needed_on, &passed_on)
        };
        Some(PruneDecision::Keep(format!("{}. {advice}", parts.join("; "))))
    }

    /// Names these machines. A recorded machine is left out if the lanes named cover all its runs.
    fn labels(&self, machines: &BTreeSet<usize>) -> String {
        let lanes = machines.range(self.recorded.len()..).map(|&index| &self.machines[index]);
        let is_in_a_lane = |run: &&RunRecords| {
            lanes.clone().any(|lane| lane.runs.iter().any(|r| std::ptr::eq(*r, *run)))
        };
        let all = machines.iter().map(|&index| &self.machines[index]);
        let distinct = all
            .filter(|evidence| evidence.lane.is_some() || !evidence.runs.iter().all(is_in_a_lane));
        first_few(distinct.map(|evidence| &evidence.label), 4)
    }

    fn advise_narrowing(
        &mut self,
        entry: &Entry,
        needed: &BTreeSet<usize>,
        passed: &BTreeSet<usize>,
    ) -> String {
        let classes = |on: &BTreeSet<usize>| {
            BTreeSet::from_iter(on.iter().flat_map(|&at| self.finder.classes_of(at, &[])))
        };
        let (needed, passed) = (classes(needed), classes(passed));
        match (self.finder.find(&needed, &passed), &entry.rules[0].when) {
            (FoundWhen::Condition(found), None) => format!("Narrow it with `when = \"{found}\"`"),
            (FoundWhen::Condition(found), Some(_)) => format!("Narrow `when` to where `{found}`"),
            _ => "Narrow `when` and `tests` to leave out what passed".to_owned(),
        }
    }

    /// A line for each marker in source whose test now passes. Only a person can remove those.
    pub fn stale_markers(&self) -> String {
        let mut stale = BTreeMap::<_, BTreeSet<&str>>::new();
        for (binary, known) in self.known.tests() {
            for judgement in self.results(binary, &known.test.name).map(|result| &result.judgement)
            {
                let blamed = known.test.rules.iter().filter(|rule| {
                    stale_verdict(&rule.marker) == Some(judgement.verdict)
                        && judgement.rule.as_ref() == Some(&rule.place)
                });
                for rule in blamed {
                    let marker = (&rule.place, marker_name(&rule.marker));
                    stale.entry(marker).or_default().insert(&known.test.name);
                }
            }
        }
        let line = |((place, marker), tests)| {
            format!(
                "{place}: {} passed in spite of this {marker}: remove or narrow it by hand.\n",
                first_few(tests, 3)
            )
        };
        stale.into_iter().map(line).collect()
    }
}
