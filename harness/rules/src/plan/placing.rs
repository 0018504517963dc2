//! Finds where on a machine a test may run.

use gpugate_capabilities::{Stack, Truth};

use super::devices::DeviceNeeds;
use super::eligibility::Eligibility;
use super::{FlakyRule, Placement, Plan, Planner, Reason, XfailRule};
use crate::{Marker, Rule};

impl Planner<'_> {
    fn eligibility<'r>(&self, rules: &[&'r Rule], device: Option<usize>) -> Eligibility<'r> {
        let mut worst = Eligibility { device, may_run: Truth::True, obstacle: None };
        for &rule in rules {
            let may_run = match (&rule.marker, rule.marker.requirement()) {
                (_, Some(condition)) => condition.decide(self.scope(device)),
                (Marker::Skip { .. }, _) => !self.applies(rule, [device]),
                _ => continue,
            };
            // If two rules forbid the run, report the one that has a bug, whatever their order.
            if may_run < worst.may_run || may_run == Truth::False && rule.marker.bug().is_some() {
                worst = Eligibility { device, may_run, obstacle: Some(rule) };
            }
        }
        worst
    }

    /// The sets of devices that the test may have, or else the plan that says why it does not run.
    /// `each` is set for a test that runs on every set in turn.
    pub(super) fn placements(
        &self,
        rules: &[&Rule],
        each: bool,
    ) -> Result<Vec<Placement>, Box<Plan>> {
        let viewpoints = self.machine.viewpoints();
        let devices = Vec::from_iter(viewpoints.map(|device| self.eligibility(rules, device)));
        let eligible = |certainty| {
            devices.iter().filter(move |it| it.may_run >= certainty).map(|it| it.device)
        };

        if let Stack::Broken { .. } = self.machine.stack {
            let Eligibility { may_run, obstacle, .. } = devices[0];
            let evidence = obstacle.and_then(|rule| self.evidence(rule, None));
            let mut seen = evidence.iter().flat_map(|evidence| &evidence.seen);
            let blames_gpu = seen.any(|(fact, _)| fact.spec().group.concerns_gpu());
            if blames_gpu || may_run != Truth::False && self.is_gpu_test(rules) {
                let text = format!("the GPU stack is {}", self.machine.stack);
                return Err(Plan::Refuse(Reason::new(text)).into());
            }
        }

        let count = self.count(rules);
        let Some(count) = count.filter(|count| count.least > 0) else {
            if Eligibility::best(&devices) != Truth::True {
                return Err(self.no_run(&devices).into());
            }
            let judged: Vec<Option<usize>> = eligible(Truth::True).collect();
            if count.is_some() || !self.is_gpu_test(rules) {
                return Ok(vec![self.placement(rules, Vec::new(), &judged)]);
            }
            // A plain test uses device 0, so put an eligible device first.
            let mut all: Vec<usize> = (0..self.machine.devices.len()).collect();
            all.sort_by_key(|device| Some(*device) != judged[0]);
            return Ok(vec![self.placement(rules, all, &judged[..1])]);
        };

        let has = |marker| rules.iter().any(|rule| rule.marker == marker);
        let needs =
            DeviceNeeds { count, peers: has(Marker::Peers), same_model: has(Marker::SameModel) };
        if let Stack::Absent { reason } = &self.machine.stack {
            return Err(Plan::Skip(Reason::new(format!("needs a GPU: {reason}"))).into());
        }
        let sets = |certainty| {
            needs.sets(self.machine, &eligible(certainty).flatten().collect::<Vec<_>>(), certainty)
        };
        let sure = sets(Truth::True);
        if sure.is_empty() || each || count.most != Some(count.least) {
            // An undecided device matters if it would let the test run, or run on more devices.
            let possible = sets(Truth::Undecided);
            let reach =
                |sets: &[Vec<usize>]| (sets.first().map(Vec::len), each.then_some(sets.len()));
            if reach(&possible) != reach(&sure) {
                return Err(self.undecided(needs, &devices).into());
            }
        }
        if sure.is_empty() {
            return Err(self.too_few(needs, &devices).into());
        }
        let place = |set: Vec<usize>| {
            let judged: Vec<Option<usize>> = set.iter().copied().map(Some).collect();
            self.placement(rules, set, &judged)
        };
        Ok(sure.into_iter().map(place).collect())
    }

    /// The placement on `devices`, with the rules whose `when` holds on any device in `on`.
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
