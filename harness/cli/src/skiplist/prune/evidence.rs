//! What one machine's records show about one rule on one test.

use gpugate_capabilities::{Machine, Names, Scope, Truth};
use gpugate_rules::{
    BinaryId, Harness, Lane, Marker, Outcome, Plan, Planner, ResultRecord, Rule, Verdict,
};

use crate::machine_diff::are_alike;
use crate::records::{RunRecords, TestRecords};
use crate::skiplist::known::KnownTest;
use crate::skiplist::machine_runs::MachineRuns;
use crate::skiplist::rules::applies;

/// A machine on which an entry may be needed, and the runs that were made on it.
pub struct MachineEvidence<'a> {
    pub label: String,
    pub machine: &'a Machine,
    pub lane: Option<&'a Lane>,
    pub runs: Vec<&'a RunRecords>,
}

/// An xfail or a skip, and a test that may no longer need it.
pub struct RuleOnTest<'a> {
    pub rule: &'a Rule,
    pub binary: &'a BinaryId,
    pub harness: Harness,
    pub test: &'a KnownTest,
    /// All of the test's rules, apart from skips.
    pub unskipped: Vec<&'a Rule>,
    pub names: &'a Names,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Observation {
    Passes,
    Fails,
    PassesAndFails,
    Unrecorded,
}

/// The verdict that shows a marker to be stale. A `flaky` or a non-strict xfail has none.
pub fn stale_verdict(marker: &Marker) -> Option<Verdict> {
    match marker {
        Marker::Xfail { strict: true, .. } => Some(Verdict::UnexpectedPass),
        Marker::Skip { .. } => Some(Verdict::SkipNotNeeded),
        _ => None,
    }
}

impl<'a> MachineEvidence<'a> {
    pub fn of_runs(group: &'a MachineRuns) -> Self {
        let runs = group.runs.iter().collect();
        Self { label: group.label(), machine: &group.machine, lane: None, runs }
    }

    /// A run counts for the lane that it was held to. A run with no lane counts for every lane
    /// that is like its machine.
    pub fn of_lane(lane: &'a Lane, recorded: &'a [MachineRuns]) -> Self {
        let runs_in_lane = |group: &'a MachineRuns| {
            let is_alike = are_alike(&group.machine, &lane.machine);
            let runs = group.runs.iter();
            runs.filter(move |run| run.lane.as_ref().map_or(is_alike, |name| *name == lane.name))
        };
        let (label, runs) =
            (format!("lane {}", lane.name), recorded.iter().flat_map(runs_in_lane).collect());
        Self { label, machine: &lane.machine, lane: Some(lane), runs }
    }

    /// `None` if the rule does not apply here, or the test would not run here even without it.
    pub fn observation(&self, query: &RuleOnTest<'_>) -> Option<Observation> {
        let &RuleOnTest { rule, binary, test, names, .. } = query;
        let anywhere = Some(applies([rule], self.machine, names)).filter(|t| *t != Truth::False)?;
        let on_its_devices = |result: &ResultRecord| {
            let scope = |&device| Scope { machine: self.machine, device: Some(device), names };
            let truths =
                rule.when.iter().flat_map(|w| result.devices.iter().map(|d| w.decide(scope(d))));
            truths.max().unwrap_or(anywhere)
        };
        // A pass counts only if the rule applied. A lane's file may lack a fact that its runs read,
        // so there an undecided rule counts as applied.
        let certainty_of_pass = if self.lane.is_some() { Truth::Undecided } else { Truth::True };

        let records = self.runs.iter().filter_map(|run| run.records_of(binary, &test.test.name));
        let records = Vec::from_iter(records);
        let judgements = |certainty| {
            let results = records.iter().flat_map(|records| &records.results);
            results.filter(move |result| on_its_devices(result) >= certainty).map(|r| &r.judgement)
        };
        let passes =
            judgements(certainty_of_pass).any(|j| Some(j.verdict) == stale_verdict(&rule.marker));
        let fails = judgements(Truth::Undecided).any(|j| matches!(j.outcome, Outcome::Failed(..)));
        match (passes, fails) {
            (true, true) => Some(Observation::PassesAndFails),
            (true, false) => Some(Observation::Passes),
            (false, true) => Some(Observation::Fails),
            _ if !self.has_test(query, &records) || !self.would_run(query, &records) => None,
            (false, false) => Some(Observation::Unrecorded),
        }
    }

    fn has_test(&self, query: &RuleOnTest<'_>, records: &[&TestRecords]) -> bool {
        let KnownTest { test, is_built } = query.test;
        match self.lane.map(|lane| &lane.suite) {
            _ if !records.is_empty() => true,
            None => false,
            Some(None) => true,
            // A lane that was saved before the test was written does not list it.
            Some(Some(_)) if *is_built && self.runs.is_empty() => true,
            Some(Some(suite)) => {
                suite.tests.get(query.binary).is_some_and(|n| n.contains(&test.name))
            }
        }
    }

    fn would_run(&self, query: &RuleOnTest<'_>, records: &[&TestRecords]) -> bool {
        let &RuleOnTest { rule, binary, harness, test, names, .. } = query;
        let mut results = records.iter().flat_map(|records| &records.results);
        let skips_itself = results.any(|r| matches!(r.judgement.outcome, Outcome::Skipped(_)))
            || self.lane.is_some_and(|lane| lane.allows_body_skip(binary, &test.test.name));
        let was_held_back = matches!(rule.marker, Marker::Xfail { .. })
            && !records.is_empty()
            && records.iter().all(|records| !records.is_meant_to_run());
        let plan = Planner { machine: self.machine, names, harness }.plan(&query.unskipped);
        !skips_itself && !was_held_back && !matches!(plan, Plan::Skip(_))
    }
}
