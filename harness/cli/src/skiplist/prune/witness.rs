//! What one machine says of one test under one entry.

use gpugate_capabilities::{Machine, Names, Scope, Truth};
use gpugate_rules::{
    BinaryId, Harness, Lane, Marker, Outcome, Plan, Planner, ResultRecord, Rule, Verdict,
};

use crate::likeness::are_alike;
use crate::records::{Run, TestRecords};
use crate::skiplist::claim::applies;
use crate::skiplist::known::KnownTest;
use crate::skiplist::sites::Site;

/// A machine on which an entry may be needed, and the runs that speak for it.
pub struct Witness<'a> {
    pub label: String,
    pub machine: &'a Machine,
    pub lane: Option<&'a Lane>,
    pub runs: Vec<&'a Run>,
}

/// Whether a test still needs an xfail or a skip.
pub struct Question<'a> {
    pub rule: &'a Rule,
    pub binary: &'a BinaryId,
    pub harness: Harness,
    pub test: &'a KnownTest,
    /// All that is said of the test, apart from skips.
    pub unskipped: Vec<&'a Rule>,
    pub names: &'a Names,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Passes,
    Fails,
    PassesAndFails,
    Unrecorded,
}

/// The verdict that speaks against a marker. A pass says nothing of one that allows for passes.
pub fn proof(marker: &Marker) -> Option<Verdict> {
    match marker {
        Marker::Xfail { strict: true, .. } => Some(Verdict::UnexpectedPass),
        Marker::Skip { .. } => Some(Verdict::SkipNotNeeded),
        _ => None,
    }
}

impl<'a> Witness<'a> {
    pub fn of_site(site: &'a Site) -> Self {
        let runs = site.runs.iter().collect();
        Self { label: site.label(), machine: &site.machine, lane: None, runs }
    }

    /// A run speaks for the lane that it was held to, or with none, for every lane like its machine.
    pub fn of_lane(lane: &'a Lane, sites: &'a [Site]) -> Self {
        let speaking = |site: &'a Site| {
            let is_alike = are_alike(&site.machine, &lane.machine);
            site.runs
                .iter()
                .filter(move |run| run.lane.as_ref().map_or(is_alike, |l| *l == lane.name))
        };
        let (label, runs) =
            (format!("lane {}", lane.name), sites.iter().flat_map(speaking).collect());
        Self { label, machine: &lane.machine, lane: Some(lane), runs }
    }

    /// Nothing, where the entry does not apply or the test would not run anyway.
    pub fn standing(&self, question: &Question<'_>) -> Option<Standing> {
        let &Question { rule, binary, test, names, .. } = question;
        let anywhere = Some(applies([rule], self.machine, names)).filter(|t| *t != Truth::False)?;
        let on_its_devices = |result: &ResultRecord| {
            let scope = |&device| Scope { machine: self.machine, device: Some(device), names };
            let truths =
                rule.when.iter().flat_map(|w| result.devices.iter().map(|d| w.decide(scope(d))));
            truths.max().unwrap_or(anywhere)
        };
        // An undecided entry had no part in a run, but a lane's file may lack what its runs read.
        let sure = if self.lane.is_some() { Truth::Undecided } else { Truth::True };

        let records = self.runs.iter().filter_map(|run| run.records_of(binary, &test.test.name));
        let records = Vec::from_iter(records);
        let judgements = |bar| {
            let results = records.iter().flat_map(|records| &records.results);
            results.filter(move |result| on_its_devices(result) >= bar).map(|r| &r.judgement)
        };
        let passes = judgements(sure).any(|j| Some(j.verdict) == proof(&rule.marker));
        let fails = judgements(Truth::Undecided).any(|j| matches!(j.outcome, Outcome::Failed(..)));
        match (passes, fails) {
            (true, true) => Some(Standing::PassesAndFails),
            (true, false) => Some(Standing::Passes),
            (false, true) => Some(Standing::Fails),
            (false, false) => (self.has(question, &records) && self.would_run(question, &records))
                .then_some(Standing::Unrecorded),
        }
    }

    fn has(&self, question: &Question<'_>, records: &[&TestRecords]) -> bool {
        let KnownTest { test, is_built } = question.test;
        match self.lane.map(|lane| &lane.suite) {
            _ if !records.is_empty() => true,
            None => false,
            Some(None) => true,
            // A lane that was saved before the test was written does not list it.
            Some(Some(_)) if *is_built && self.runs.is_empty() => true,
            Some(Some(suite)) => {
                suite.tests.get(question.binary).is_some_and(|n| n.contains(&test.name))
            }
        }
    }

    fn would_run(&self, question: &Question<'_>, records: &[&TestRecords]) -> bool {
        let &Question { rule, binary, harness, test, names, .. } = question;
        let mut results = records.iter().flat_map(|records| &records.results);
        let skips_itself = results.any(|r| matches!(r.judgement.outcome, Outcome::Skipped(_)))
            || self.lane.is_some_and(|lane| lane.allows_body_skip(binary, &test.test.name));
        let was_held_back = matches!(rule.marker, Marker::Xfail { .. })
            && !records.is_empty()
            && records.iter().all(|records| !records.is_meant_to_run());
        let plan = Planner { machine: self.machine, names, harness }.plan(&question.unskipped);
        !skips_itself && !was_held_back && !matches!(plan, Plan::Skip(_))
    }
}
