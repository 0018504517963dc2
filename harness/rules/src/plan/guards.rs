//! The guards that stop a GPU job from going green on nothing.

use gpugate_capabilities::{Condition, Fact, Truth};

use super::{Plan, Planner, Reason, RunPlan};
use crate::{BinaryId, Lane, Rule};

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
        match (self.lane, plan) {
            (Some(lane), Plan::Skip(reason)) if reason.bug.is_none() => {
                match (Planner { machine: &lane.machine, ..*planner }).plan(rules) {
                    Plan::Run(there) => Plan::Refuse(lost(lane, &there, planner, reason)),
                    _ => Plan::Skip(reason),
                }
            }
            (Some(lane), Plan::Run(run)) if !lane.allows_body_skip(binary, test) => {
                Plan::Run(RunPlan { must_run_in: Some(lane.name.clone()), ..run })
            }
            (_, plan) => plan,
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
}

/// Says that a test of the lane is skipped here, and which facts differ.
fn lost(lane: &Lane, there: &RunPlan, planner: &Planner<'_>, reason: Reason) -> Reason {
    let first_here = planner.machine.viewpoints().next().flatten();
    let first_there = there.placements[0].devices.first().copied().or(Some(0));
    let mut facts = reason.facts.clone();
    if facts.is_empty() {
        facts = ["cuda", "gpu.count"].map(Fact::known).into();
    }
    facts.sort();
    facts.dedup();
    let differences = facts.iter().filter_map(|fact| {
        let saved = lane.machine.reading(fact, first_there);
        let here = planner.machine.reading(fact, first_here);
        (saved != here).then(|| format!(" {fact} {saved} in the lane, and {here} here."))
    });
    let text = format!(
        "lane `{}` runs this test, but here it is skipped: {}.{} {}",
        lane.name,
        reason.text,
        differences.collect::<String>(),
        Lane::how_to_save(&lane.name),
    );
    Reason { text, ..reason }
}
