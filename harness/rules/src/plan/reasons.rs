//! Says why a test does not run.

use gpugate_capabilities::{Explanation, Truth};

use super::devices::DeviceNeeds;
use super::eligibility::Eligibility;
use super::{Plan, Planner, Reason};
use crate::{Marker, Rule};

impl Planner<'_> {
    pub(super) fn evidence(&self, rule: &Rule, device: Option<usize>) -> Option<Explanation> {
        rule.conditions().next().map(|condition| condition.explain(self.scope(device)))
    }

    /// The plan for a test whose set of devices depends on a fact that could not be read.
    pub(super) fn undecided(&self, needs: DeviceNeeds, devices: &[Eligibility<'_>]) -> Plan {
        match devices.iter().find(|device| device.may_run == Truth::Undecided) {
            Some(device) => self.no_run(&[*device]),
            None => Plan::Undecided(Reason::new(format!(
                "needs {}, and whether the devices fit together could not be read",
                needs.describe()
            ))),
        }
    }

    /// The plan for a test whose `needs` no set of devices meets.
    pub(super) fn too_few(&self, needs: DeviceNeeds, devices: &[Eligibility<'_>]) -> Plan {
        let (wanted, present) = (needs.describe(), self.machine.devices.len());
        let skip = |why: String| Plan::Skip(Reason::new(format!("needs {wanted}, and {why}")));
        let mut ruled_out = devices.to_vec();
        ruled_out.retain(|device| device.may_run == Truth::False);
        if present < needs.count.least {
            return skip(format!("this machine has {present}"));
        }
        if ruled_out.is_empty() {
            return skip(format!("the {present} here do not fit together"));
        }
        match self.no_run(&ruled_out) {
            Plan::Skip(reason) if needs.count.least > 1 => {
                Plan::Skip(Reason { text: format!("needs {wanted}; {}", reason.text), ..reason })
            }
            plan => plan,
        }
    }

    /// The plan for a test that is not known to be eligible on any of these devices.
    pub(super) fn no_run(&self, devices: &[Eligibility<'_>]) -> Plan {
        let truth = Eligibility::best(devices);
        let mut reason = Reason::new("");
        let mut reported = Vec::new();
        for &Eligibility { device, obstacle, .. } in devices.iter().filter(|it| it.may_run == truth)
        {
            let Some(rule) = obstacle else { continue };
            let evidence = self.evidence(rule, device);
            // Devices that fail one rule with the same readings share a sentence.
            let seen = evidence.as_ref().map(|evidence| evidence.seen.clone());
            if reported.contains(&(&rule.place, seen.clone())) {
                continue;
            }
            reason.facts.extend(seen.iter().flatten().map(|(fact, _)| fact.clone()));
            reason.text += if reported.is_empty() { "" } else { "; " };
            reported.push((&rule.place, seen));
            reason.text += &match (&rule.marker, evidence) {
                (marker, Some(evidence)) if marker.requirement().is_some() => {
                    format!("needs {evidence}")
                }
                (Marker::Skip { reason, .. }, Some(evidence)) if truth == Truth::False => {
                    format!("{reason} (when {evidence})")
                }
                (Marker::Skip { reason, .. }, None) => reason.clone(),
                (marker, Some(evidence)) => format!("{marker} depends on {evidence}"),
                (marker, None) => marker.to_string(),
            };
            reason.place.get_or_insert_with(|| rule.place.clone());
            reason.bug = reason.bug.take().or_else(|| rule.marker.bug().cloned());
        }
        if truth == Truth::False { Plan::Skip(reason) } else { Plan::Undecided(reason) }
    }
}
