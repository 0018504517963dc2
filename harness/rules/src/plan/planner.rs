//! Applies a test's rules to a machine.

use std::collections::BTreeSet;
use std::time::Duration;

use gpugate_capabilities::{Condition, Explanation, Machine, Names, Scope, Truth};

use super::eligibility::Eligibility;
use super::{Plan, Reason, RunPlan};
use crate::{GpuCount, Harness, Marker, Rule};

/// A skip often hides a hang, so a test that runs in spite of one always has a limit.
const RECHECK_TIMEOUT: Duration = Duration::from_secs(60);

/// Makes plans for one binary's tests on one machine.
#[derive(Debug, Clone, Copy)]
pub struct Planner<'a> {
    /// The machine.
    pub machine: &'a Machine,
    /// The project's named conditions.
    pub names: &'a Names,
    /// What runs the binary.
    pub harness: Harness,
}

/// How one rule came out on one device.
#[derive(Debug, Clone)]
pub struct Step<'a> {
    /// The rule.
    pub rule: &'a Rule,
    /// The device, unless the machine has none.
    pub device: Option<usize>,
    /// Whether the rule's condition holds there. True if it has none.
    pub truth: Truth,
    /// Why, if it has a condition.
    pub evidence: Option<Explanation>,
}

impl<'a> Planner<'a> {
    /// The plan for a test of which `rules` are said.
    pub fn plan(&self, rules: &[&Rule]) -> Plan {
        self.try_plan(rules).unwrap_or_else(|no_run| *no_run)
    }

    /// Like [`plan`](Self::plan), but a test that only `skip`s hold back runs, by itself.
    pub fn recheck(&self, rules: &[&Rule]) -> Plan {
        let plan = self.plan(rules);
        let mut unskipped = rules.to_vec();
        unskipped.retain(|rule| !matches!(rule.marker, Marker::Skip { .. }));
        match (plan, self.plan(&unskipped)) {
            (Plan::Skip(reason), Plan::Run(run)) => {
                let timeout = run.timeout.or(Some(RECHECK_TIMEOUT));
                Plan::Run(RunPlan { isolated: true, timeout, recheck: Some(reason), ..run })
            }
            (plan, _) => plan,
        }
    }

    /// Every rule on every device, with the values seen.
    pub fn steps<'r>(&self, rules: &[&'r Rule]) -> Vec<Step<'r>> {
        let step = |rule: &'r Rule, device| {
            let (condition, scope) = (rule.conditions().next(), self.scope(device));
            let truth = condition.map_or(Truth::True, |condition| condition.decide(scope));
            Step { rule, device, truth, evidence: condition.map(|c| c.explain(scope)) }
        };
        let on_each = |rule: &&'r Rule| {
            let rule = *rule;
            self.machine.viewpoints().map(move |device| step(rule, device))
        };
        rules.iter().flat_map(on_each).collect()
    }

    /// Whether a test with these rules takes a device, or depends on the GPU stack.
    pub fn is_gpu_test(&self, rules: &[&Rule]) -> bool {
        self.count(rules).is_some_and(|count| count.least > 0)
            || rules.iter().any(|rule| match &rule.marker {
                Marker::Requires(condition) => self.concerns_gpu(condition),
                Marker::Exclusive
                | Marker::LeakCheck
                | Marker::ExpectFault
                | Marker::Memory { .. } => true,
                _ => false,
            })
    }

    fn concerns_gpu(&self, condition: &Condition) -> bool {
        condition.facts(self.names).iter().any(|fact| fact.spec().group.concerns_gpu())
    }

    pub(super) fn scope(&self, device: Option<usize>) -> Scope<'a> {
        Scope { machine: self.machine, device, names: self.names }
    }

    pub(super) fn applies(
        &self,
        rule: &Rule,
        devices: impl IntoIterator<Item = Option<usize>>,
    ) -> Truth {
        let Some(when) = &rule.when else { return Truth::True };
        devices.into_iter().map(|d| when.decide(self.scope(d))).fold(Truth::False, Truth::max)
    }

    /// The devices that the test takes. A foreign test that does not say keeps all that it has.
    pub(super) fn count(&self, rules: &[&Rule]) -> Option<GpuCount> {
        let has = |marker| rules.iter().any(|rule| rule.marker == marker);
        let stated = closest(rules, |marker| match marker {
            Marker::Gpus(count) => Some(*count),
            _ => None,
        });
        let takes_one = self.harness == Harness::Gpugate || has(Marker::EachGpu);
        stated.or(takes_one.then_some(GpuCount::exactly(1)))
    }

    fn try_plan(&self, all_rules: &[&Rule]) -> Result<Plan, Box<Plan>> {
        let mut rules = Vec::with_capacity(all_rules.len());
        let mut unsure = None;
        for &rule in all_rules {
            let per_device = matches!(
                rule.marker,
                Marker::Skip { .. }
                    | Marker::Xfail { .. }
                    | Marker::Flaky { .. }
                    | Marker::ThreadUnsafe { .. }
            );
            let truth = match per_device {
                true => Truth::True,
                false => self.applies(rule, self.machine.viewpoints()),
            };
            match truth {
                Truth::True => rules.push(rule),
                Truth::Undecided => unsure = Some(rule),
                Truth::False => {}
            }
        }
        let has = |marker| rules.iter().any(|rule| rule.marker == marker);
        let each = has(Marker::EachGpu);
        let placements = self.placements(&rules, each)?;
        if let Some(rule) = unsure {
            return Ok(self.no_run(&[Eligibility::undecided(self.first_viewpoint(), rule)]));
        }
        let caps = rules.iter().filter_map(|rule| match rule.marker {
            Marker::MaxThreads(count) => Some(count),
            _ => None,
        });
        let serial = rules.iter().filter_map(|rule| match &rule.marker {
            Marker::Serial(name) => Some(name.clone()),
            _ => None,
        });
        let skip_messages = rules.iter().filter_map(|rule| match &rule.marker {
            Marker::SkipMessage(text) => Some(text.clone()),
            _ => None,
        });
        if has(Marker::LeakCheck) && placements[0].devices.is_empty() {
            let why =
                "`leak_check` cannot be made, as this test takes no device: give it `gpus = 1`";
            return Ok(Plan::Refuse(Reason::new(why)));
        }
        Ok(Plan::Run(RunPlan {
            placements,
            serial: BTreeSet::from_iter(serial).into_iter().collect(),
            skip_messages: BTreeSet::from_iter(skip_messages).into_iter().collect(),
            memory: closest(&rules, |marker| match marker {
                Marker::Memory { peak, .. } => Some(*peak),
                _ => None,
            }),
            each,
            threads: closest(&rules, |marker| match marker {
                Marker::Threads(count) => Some(*count),
                _ => None,
            }),
            max_threads: caps.min(),
            exclusive: has(Marker::Exclusive) || has(Marker::LeakCheck),
            isolated: has(Marker::Isolated) || has(Marker::ExpectFault),
            expect_fault: has(Marker::ExpectFault),
            leak_check: has(Marker::LeakCheck),
            timeout: closest(&rules, |marker| match marker {
                Marker::Timeout(limit) => Some(*limit),
                _ => None,
            }),
            ..RunPlan::default()
        }))
    }

    fn first_viewpoint(&self) -> Option<usize> {
        self.machine.viewpoints().next().flatten()
    }
}

/// A setting's value in the highest tier that gives one; within a tier, the largest.
fn closest<T: Ord>(rules: &[&Rule], value: impl Fn(&Marker) -> Option<T>) -> Option<T> {
    let values = rules.iter().filter_map(|rule| Some((rule.tier, value(&rule.marker)?)));
    values.max().map(|(_, value)| value)
}
