//! The guards that stop a GPU job from going green on nothing. A guard that cannot decide fails.

use std::collections::BTreeSet;

use gpugate_capabilities::{Condition, Fact, Machine, Stack, Truth};

use super::{Plan, Planner, Reason, RunPlan};
use crate::{BinaryId, Lane, Marker, Rule};

/// What a run holds its machine to.
#[derive(Debug, Clone, Copy, Default)]
pub struct Guards<'a> {
    /// What some device must satisfy, or every GPU test fails.
    pub expect: Option<&'a Condition>,
    /// The lane whose tests must not be skipped here.
    pub lane: Option<&'a Lane>,
}

impl Guards<'_> {
    /// `plan`, unless a guard turns it into a failure.
    pub fn apply(
        &self,
        plan: Plan,
        planner: &Planner<'_>,
        (binary, test): (&BinaryId, &str),
        rules: &[&Rule],
    ) -> Plan {
        if matches!(plan, Plan::Refuse(_)) {
            return plan;
        }
        if self.expect.is_some()
            && planner.is_gpu_test(rules)
            && let Some(text) = self.unmet(planner)
        {
            return Plan::Refuse(Reason::new(text));
        }
        let Some(lane) = self.lane else { return plan };
        let check = LaneCheck { lane, planner, rules };
        let refusal = match &plan {
            Plan::Skip(skip) | Plan::Run(RunPlan { recheck: Some(skip), .. }) => check.skip(skip),
            Plan::Run(run) => check.devices(run),
            Plan::Undecided(_) | Plan::Refuse(_) => None,
        };
        let named_if = |holds: bool| holds.then(|| lane.name.clone());
        match (refusal, plan) {
            (Some(reason), _) => Plan::Refuse(reason),
            (None, Plan::Run(run)) => Plan::Run(RunPlan {
                must_run_in: named_if(!lane.allows_body_skip(binary, test)),
                must_work_in: named_if(lane.lists(|suite| suite.worked.as_ref(), binary, test)),
                ..run
            }),
            (None, plan) => plan,
        }
    }

    /// Why the machine is not what `expect` asks for, unless it is.
    pub fn unmet(&self, planner: &Planner<'_>) -> Option<String> {
        let expect = self.expect?;
        let scopes: Vec<_> = planner.machine.viewpoints().map(|d| planner.scope(d)).collect();
        let holds = scopes.iter().any(|scope| expect.decide(*scope) == Truth::True);
        (!holds).then(|| {
            let (evidence, stack) = (expect.explain(scopes[0]), &planner.machine.stack);
            format!("GPUGATE_EXPECT asks for {evidence}. The GPU stack is {stack}")
        })
    }

    /// Says that the lane has a GPU and `machine` has none, if that is so. It holds whatever tests
    /// are built, since those that would notice may be the very ones that are missing.
    pub fn missing_gpu(&self, machine: &Machine) -> Option<String> {
        let lane = self.lane.filter(|lane| lane.machine.stack == Stack::Usable)?;
        (machine.stack != Stack::Usable).then(|| {
            format!("lane `{}` has a GPU, and here the GPU stack is {}", lane.name, machine.stack)
        })
    }
}

/// Compares one test's plan here with its plan in a lane.
struct LaneCheck<'a> {
    lane: &'a Lane,
    /// For this machine.
    planner: &'a Planner<'a>,
    rules: &'a [&'a Rule],
}

impl LaneCheck<'_> {
    fn plan_in_lane(&self) -> Plan {
        let planner = Planner { machine: &self.lane.machine, ..*self.planner };
        match self.lane.machine.stack {
            Stack::Unprobed if planner.is_gpu_test(self.rules) => {
                Plan::Undecided(Reason::new("its GPU stack was not probed"))
            }
            _ => planner.plan(self.rules),
        }
    }

    /// Why the test may not be skipped here. It may if the lane is known to skip it, or for a bug.
    fn skip(&self, skip: &Reason) -> Option<Reason> {
        if skip.bug.is_some() {
            return None;
        }
        let (name, here) = (&self.lane.name, &skip.text);
        let problem = match self.plan_in_lane() {
            Plan::Skip(_) => return None,
            Plan::Run(there) => format!(
                "lane `{name}` runs this test, but here it is skipped: {here}.{}",
                self.differences(&there, skip)
            ),
            Plan::Undecided(why) | Plan::Refuse(why) => format!(
                "this test is skipped here: {here}. Lane `{name}` cannot tell whether it should \
                 run: {}.",
                why.text
            ),
        };
        Some(Reason { text: format!("{problem} {}", Lane::how_to_save(name)), ..skip.clone() })
    }

    /// A sentence for each fact behind `skip` that differs from the lane's.
    fn differences(&self, there: &RunPlan, skip: &Reason) -> String {
        let first_here = self.planner.machine.viewpoints().next().flatten();
        let first_there = there.placements[0].devices.first().copied().or(Some(0));
        let mut facts = BTreeSet::from_iter(skip.facts.iter().cloned());
        if facts.is_empty() {
            facts = ["cuda", "gpu.count"].map(Fact::known).into();
        }
        let differences = facts.iter().filter_map(|fact| {
            let saved = self.lane.machine.reading(fact, first_there);
            let here = self.planner.machine.reading(fact, first_here);
            (saved != here).then(|| format!(" {fact} {saved} in the lane, and {here} here."))
        });
        differences.collect()
    }

    /// Why `run` is not enough, for a test that takes as many devices as it finds.
    fn devices(&self, run: &RunPlan) -> Option<Reason> {
        let count = self.planner.count(self.rules).filter(|count| count.least > 0)?;
        let is_for_each = self.rules.iter().any(|rule| rule.marker == Marker::EachGpu);
        let most = if is_for_each { None } else { count.most };
        let most_in_lane = self.lane.machine.devices.len().min(most.unwrap_or(usize::MAX));
        if devices_used(run) >= most_in_lane {
            return None;
        }
        let (verb, in_lane) = match self.plan_in_lane() {
            Plan::Skip(_) => return None,
            Plan::Run(there) => ("runs", devices_used(&there)),
            Plan::Undecided(_) | Plan::Refuse(_) => ("may run", most_in_lane),
        };
        // A device that a skip holds back for a bug is exempt, as a whole test would be.
        let mut rules = self.rules.to_vec();
        rules.retain(|rule| !matches!(rule.marker, Marker::Skip { bug: Some(_), .. }));
        let possible = match self.planner.plan(&rules) {
            Plan::Run(unskipped) => devices_used(&unskipped),
            _ => devices_used(run),
        };
        let (name, here) = (&self.lane.name, devices_used(run));
        (possible < in_lane).then(|| {
            Reason::new(format!(
                "lane `{name}` {verb} this test on {in_lane} GPUs, but here it would have {here}. {}",
                Lane::how_to_save(name)
            ))
        })
    }
}

/// How many devices a test with this plan runs on.
fn devices_used(run: &RunPlan) -> usize {
    let turns = if run.each { &run.placements[..] } else { &run.placements[..1] };
    BTreeSet::from_iter(turns.iter().flat_map(|placement| &placement.devices)).len()
}
