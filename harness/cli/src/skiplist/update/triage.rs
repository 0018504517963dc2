//! Decides, for each failure, which entry would excuse it, or why none should.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_capabilities::{Condition, Names, Stack, Truth};
use gpugate_rules::{
    Attempt, BinaryId, Failure, Harness, Judgement, Marker, Outcome, Plan, Planner, ResultRecord,
    Rule, Skiplist, Table, Test, Verdict, judge,
};

use super::left::Left;
use super::{Request, cause};
use crate::likeness::{difference, hardware};
use crate::skiplist::known::Binary;
use crate::skiplist::sites::Site;
use crate::skiplist::spots::{Spot, Spots};
use crate::words::some;

/// All that an entry says, apart from its tests. Failures of one kind share an entry.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub table: Table,
    /// Its `when`, or its `requires`.
    pub condition: Option<String>,
    pub matches: Option<String>,
    pub outcome: Option<Failure>,
}

#[derive(Default)]
pub struct Proposal<'a> {
    pub tests: BTreeSet<&'a str>,
    /// Indices of sites.
    pub failed_on: BTreeSet<usize>,
    pub passed_on: BTreeSet<usize>,
}

pub struct Triage<'a> {
    request: &'a Request,
    sites: &'a [Site],
    skiplist: &'a Skiplist,
    names: &'a Names,
    spots: Spots<'a>,
    pub proposals: BTreeMap<(&'a BinaryId, Kind), Proposal<'a>>,
    pub left: BTreeMap<Left, BTreeSet<&'a str>>,
}

/// A test with a red result.
struct Case<'a> {
    binary: &'a Binary,
    rules: Vec<&'a Rule>,
    /// The devices on which it passed.
    passed: BTreeSet<Spot>,
}

impl<'a> Triage<'a> {
    pub fn new(
        request: &'a Request,
        sites: &'a [Site],
        skiplist: &'a Skiplist,
        names: &'a Names,
    ) -> Self {
        let (proposals, left) = Default::default();
        let spots = Spots::new(sites.iter().map(|site| &site.machine).collect(), names);
        Self { request, sites, skiplist, names, spots, proposals, left }
    }

    pub fn test(&mut self, id: &'a BinaryId, binary: &'a Binary, test: &'a Test) {
        let wanted = &self.request.tests;
        if !wanted.is_empty() && !test.names().any(|n| wanted.iter().any(|w| w.matches(n))) {
            return;
        }
        let mut results = Vec::new();
        for (site, Site { runs, .. }) in self.sites.iter().enumerate() {
            let records = runs.iter().filter_map(|run| run.records_of(id, &test.name));
            results
                .extend(records.flat_map(|records| &records.results).map(|result| (site, result)));
        }
        if !results.iter().any(|(_, result)| result.judgement.verdict.is_red()) {
            return;
        }
        let passes = results.iter().filter(|(_, result)| has_passed(&result.judgement));
        let passed =
            passes.flat_map(|(site, result)| self.spots.of(*site, &result.devices)).collect();
        let case = Case { binary, rules: self.skiplist.rules(id, test), passed };

        let mut failed = BTreeMap::<Kind, BTreeSet<Spot>>::new();
        for (site, result) in results.into_iter().filter(|(_, r)| r.judgement.verdict.is_red()) {
            let spot = self.spots.of(site, &result.devices)[0];
            match self.classify(&case, spot, result) {
                Ok(Some(kind)) => _ = failed.entry(kind).or_default().insert(spot),
                Ok(None) => {}
                Err(why) => self.leave(why, test),
            }
        }
        for (mut kind, inside) in failed {
            let outside = self.spots.to_leave_out(&inside, &case.passed);
            if kind.table != Table::Require {
                match self.condition(&inside, &outside, test) {
                    Ok(condition) => kind.condition = condition.map(|c| c.to_string()),
                    Err(why) => {
                        self.leave(why, test);
                        continue;
                    }
                }
            }
            let proposal = self.proposals.entry((id, kind)).or_default();
            proposal.tests.insert(&test.name);
            proposal.failed_on.extend(inside.iter().map(|spot| spot.site));
            proposal.passed_on.extend(outside.iter().map(|spot| spot.site));
        }
    }

    fn leave(&mut self, why: Left, test: &'a Test) {
        self.left.entry(why).or_default().insert(&test.name);
    }

    /// The kind of entry for a red result, still without its `when`. There is none for a result
    /// that was filtered out, or that a broken stack accounts for.
    fn classify(
        &self,
        case: &Case<'_>,
        spot: Spot,
        result: &ResultRecord,
    ) -> Result<Option<Kind>, Left> {
        let (request, stack) = (self.request, &self.sites[spot.site].machine.stack);
        let (outcome, message) = match &result.judgement.outcome {
            _ if stack.is_broken() => return Ok(None),
            Outcome::Failed(outcome, message) => (*outcome, message),
            _ if request.matching.is_some() => return Ok(None),
            Outcome::Passed => return Err(Left::UnexpectedPass),
            Outcome::Interrupted => return Err(Left::NeverEnded),
            _ => return Err(Left::NotRun(result.judgement.message())),
        };
        if request.matching.as_ref().is_some_and(|text| !message.contains(text)) {
            return Ok(None);
        }
        let is_flaky = case.passed.contains(&spot);
        self.refuse_if_excused(case, spot, result, is_flaky)?;
        // Only a gpugate test says that it needs no GPU. Any other may have met a broken stack.
        if *stack == Stack::Unprobed && case.binary.harness() != Harness::Gpugate {
            return Err(Left::Unprobed);
        }
        let may_require = matches!(stack, Stack::Absent { .. }) || request.bug.is_none();
        if let Some(need) = cause::missing(message).filter(|_| may_require && !is_flaky)
            && self.spots.decide(&need, spot) != Truth::True
            && case.passed.iter().all(|&passed| self.spots.decide(&need, passed) != Truth::False)
        {
            let condition = Some(need.to_string());
            let need = Marker::Requires(need);
            return match case.rules.iter().any(|rule| rule.marker == need) {
                true => Err(Left::Excused),
                false => Ok(Some(Kind {
                    table: Table::Require,
                    condition,
                    matches: None,
                    outcome: None,
                })),
            };
        }
        match &request.when {
            _ if request.bug.is_none() => Err(Left::NoBug),
            Some(when) if self.spots.decide(when, spot) == Truth::False => Err(Left::OutsideWhen),
            _ => Ok(Some(Kind {
                table: if is_flaky { Table::Flaky } else { Table::Xfail },
                condition: None,
                matches: request.matching.clone().or_else(|| cause::steady_text(outcome, message)),
                outcome: Some(outcome),
            })),
        }
    }

    /// The lists may have changed since the run, so the result is judged again under them.
    fn refuse_if_excused(
        &self,
        case: &Case<'_>,
        spot: Spot,
        result: &ResultRecord,
        is_flaky: bool,
    ) -> Result<(), Left> {
        let had_devices = case.binary.built.is_none() && !result.devices.is_empty();
        let harness = if had_devices { Harness::Gpugate } else { case.binary.harness() };
        let planner =
            Planner { machine: &self.sites[spot.site].machine, names: self.names, harness };
        let run = match planner.plan(&case.rules) {
            Plan::Run(run) => run,
            Plan::Skip(_) => return Err(Left::Excused),
            Plan::Undecided(_) | Plan::Refuse(_) => return Ok(()),
        };
        let placement = run.placements.iter().find(|p| p.devices.first() == result.devices.first());
        let placement = placement.unwrap_or(&run.placements[0]);
        let attempt = Attempt::from(result.judgement.outcome.clone());
        // The records cannot decide a `when` on facts that their run did not read.
        let was_added = |rule: &&Rule| match (&rule.marker, &result.judgement.outcome) {
            (Marker::Xfail { expected, .. }, Outcome::Failed(outcome, message)) => {
                rule.when == self.request.when && expected.covers(*outcome, message)
            }
            _ => false,
        };
        match placement.retry(&run, &attempt, 1) {
            Some(_) if is_flaky => Err(Left::Excused),
            Some(_) => Err(Left::AlwaysFails),
            None if !judge(&run, placement, &attempt).verdict.is_red() => Err(Left::Excused),
            None if case.rules.iter().any(was_added) => Err(Left::Excused),
            None => Ok(()),
        }
    }

    fn condition(
        &mut self,
        inside: &BTreeSet<Spot>,
        outside: &BTreeSet<Spot>,
        test: &'a Test,
    ) -> Result<Option<Condition>, Left> {
        let Some(when) = &self.request.when else {
            let found = self.spots.separate(inside, outside);
            return found.ok_or_else(|| Left::NoCondition(contrast(self.sites, inside, outside)));
        };
        if let Some(spot) =
            outside.iter().find(|&&spot| self.spots.decide(when, spot) == Truth::True)
        {
            return Err(Left::WhenHoldsWherePassed(self.sites[spot.site].label()));
        }
        if inside.union(outside).any(|&spot| self.spots.decide(when, spot) == Truth::Undecided) {
            self.leave(Left::Unconfirmed, test);
        }
        Ok(Some(when.clone()))
    }
}

/// The two sides in words, with a fact that may help to tell them apart.
fn contrast(sites: &[Site], inside: &BTreeSet<Spot>, outside: &BTreeSet<Spot>) -> String {
    let at = |spots: &BTreeSet<Spot>| Vec::from_iter(spots.iter().map(|spot| &sites[spot.site]));
    let (failed, passed) = (at(inside), at(outside));
    let labels = |sites: &[&Site]| some(sites.iter().map(|site| site.label()), 4);
    let pairs = failed.iter().flat_map(|a| passed.iter().map(|b| (&a.machine, &b.machine)));
    let mut twins = pairs.filter(|(a, b)| hardware(a) == hardware(b));
    let clue = twins.find_map(|(a, b)| difference(a, b));
    let clue = clue.map_or(String::new(), |(fact, reading)| format!(", where {fact} {reading}"));
    format!("it failed on {}{clue}, and passed on {}", labels(&failed), labels(&passed))
}

/// An xfail gets a fresh process, so a test that passed in one would be an unexpected pass.
fn has_passed(judgement: &Judgement) -> bool {
    judgement.outcome == Outcome::Passed
        || judgement.verdict == Verdict::Flaky
        || judgement.passes_alone()
}
