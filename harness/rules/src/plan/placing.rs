//! Finds where on a machine a test may run.

use gpugate_capabilities::{Stack, Truth};

use super::devices::Shape;
use super::{FlakyRule, Placement, Plan, Planner, Reason, XfailRule};
use crate::{Marker, Rule};

/// A device, whether the rules let the test run there, and the rule that stands most in the way.
pub(super) type Standing<'a> = (Option<usize>, Truth, Option<&'a Rule>);

impl Planner<'_> {
    fn standing<'r>(&self, rules: &[&'r Rule], device: Option<usize>) -> Standing<'r> {
        let mut worst = (device, Truth::True, None);
        for &rule in rules {
            let allows = match &rule.marker {
                Marker::Requires(condition) => condition.decide(self.scope(device)),
                Marker::Skip { .. } => !self.applies(rule, [device]),
                _ => continue,
            };
            // Of two rules that rule a device out, the one with a bug is told, whatever their order.
            if allows < worst.1 || allows == Truth::False && rule.marker.bug().is_some() {
                worst = (device, allows, Some(rule));
            }
        }
        worst
    }

    pub(super) fn placements(
        &self,
        rules: &[&Rule],
        each: bool,
    ) -> Result<Vec<Placement>, Box<Plan>> {
        let standings: Vec<Standing<'_>> =
            self.machine.viewpoints().map(|device| self.standing(rules, device)).collect();
        let best = standings.iter().map(|standing| standing.1).fold(Truth::False, Truth::max);
        let devices = |bar| standings.iter().filter(move |s| s.1 >= bar).map(|s| s.0);

        if let Stack::Broken { .. } = self.machine.stack {
            let (_, truth, rule) = standings[0];
            let evidence = rule.and_then(|rule| self.evidence(rule, None));
            let blames_gpu = evidence.iter().flat_map(|evidence| &evidence.seen);
            let blames_gpu = blames_gpu.into_iter().any(|seen| seen.0.spec().group.concerns_gpu());
            if blames_gpu || truth != Truth::False && self.is_gpu_test(rules) {
                let text = format!("the GPU stack is {}", self.machine.stack);
                return Err(Plan::Refuse(Reason::new(text)).into());
            }
        }

        let count = self.count(rules);
        let Some(count) = count.filter(|count| count.least > 0) else {
            if best != Truth::True {
                return Err(self.no_run(&standings).into());
            }
            let judged: Vec<Option<usize>> = devices(Truth::True).collect();
            if count.is_some() || !self.is_gpu_test(rules) {
                return Ok(vec![self.placement(rules, Vec::new(), &judged)]);
            }
            // Foreign code takes device 0, so one that qualifies goes first.
            let mut all: Vec<usize> = (0..self.machine.devices.len()).collect();
            all.sort_by_key(|device| Some(*device) != judged[0]);
            return Ok(vec![self.placement(rules, all, &judged[..1])]);
        };

        let has = |marker| rules.iter().any(|rule| rule.marker == marker);
        let shape = Shape { count, peers: has(Marker::Peers), same_model: has(Marker::SameModel) };
        if let Stack::Absent { reason } = &self.machine.stack {
            return Err(Plan::Skip(Reason::new(format!("needs a GPU: {reason}"))).into());
        }
        let sets = |bar| shape.sets(self.machine, &devices(bar).flatten().collect::<Vec<_>>(), bar);
        let sure = sets(Truth::True);
        if sure.is_empty() || each || count.most != Some(count.least) {
            // An undecided device matters if it would let the test run, or run on more.
            let possible = sets(Truth::Undecided);
            let reach =
                |sets: &[Vec<usize>]| (sets.first().map(Vec::len), each.then_some(sets.len()));
            if reach(&possible) != reach(&sure) {
                return Err(self.undecided(shape, &standings).into());
            }
        }
        if sure.is_empty() {
            return Err(self.too_few(shape, &standings).into());
        }
        let place = |set: Vec<usize>| {
            let judged: Vec<Option<usize>> = set.iter().copied().map(Some).collect();
            self.placement(rules, set, &judged)
        };
        Ok(sure.into_iter().map(place).collect())
    }

    fn placement(&self, rules: &[&Rule], devices: Vec<usize>, on: &[Option<usize>]) -> Placement {
        let mut placement = Placement { devices, ..Placement::default() };
        for rule in rules {
            let truth = || self.applies(rule, on.iter().copied());
            match &rule.marker {
                Marker::Xfail { expected, strict } if truth() == Truth::True => {
                    let (expected, place) = (expected.clone(), rule.place.clone());
                    placement.xfails.push(XfailRule { expected, strict: *strict, place });
                }
                Marker::Flaky { expected, attempts } if truth() == Truth::True => {
                    let (expected, place) = (expected.clone(), rule.place.clone());
                    placement.flaky.push(FlakyRule { expected, attempts: *attempts, place });
                }
                Marker::ThreadUnsafe { .. } if truth() != Truth::False => {
                    placement.thread_unsafe = true;
                }
                _ => {}
            }
        }
        placement.xfails.sort();
        placement.flaky.sort();
        placement
    }
}
