//! Says why a test does not run.

use gpugate_capabilities::{Evidence, Truth};

use super::devices::Shape;
use super::placing::Standing;
use super::{Plan, Planner, Reason};
use crate::{Marker, Rule};

impl Planner<'_> {
    pub(super) fn evidence(&self, rule: &Rule, device: Option<usize>) -> Option<Evidence> {
        rule.conditions().next().map(|condition| condition.explain(self.scope(device)))
    }

    pub(super) fn undecided(&self, shape: Shape, standings: &[Standing<'_>]) -> Plan {
        match standings.iter().find(|standing| standing.1 == Truth::Undecided) {
            Some(standing) => self.no_run(&[*standing]),
            None => Plan::Undecided(Reason::new(format!(
                "needs {}, and whether the devices fit together could not be read",
                shape.describe()
            ))),
        }
    }

    pub(super) fn too_few(&self, shape: Shape, standings: &[Standing<'_>]) -> Plan {
        let (needs, present) = (shape.describe(), self.machine.devices.len());
        let mut ruled_out = standings.to_vec();
        ruled_out.retain(|standing| standing.1 == Truth::False);
        if present < shape.count.least {
            return Plan::Skip(Reason::new(format!(
                "needs {needs}, and this machine has {present}"
            )));
        }
        if ruled_out.is_empty() {
            let text = format!("needs {needs}, and the {present} here do not fit together");
            return Plan::Skip(Reason::new(text));
        }
        match self.no_run(&ruled_out) {
            Plan::Skip(reason) if shape.count.least > 1 => {
                Plan::Skip(Reason { text: format!("needs {needs}; {}", reason.text), ..reason })
            }
            plan => plan,
        }
    }

    /// The plan for a test that none of these devices is known to qualify for.
    pub(super) fn no_run(&self, standings: &[Standing<'_>]) -> Plan {
        let truth = standings.iter().map(|standing| standing.1).fold(Truth::False, Truth::max);
        let mut reason = Reason::new("");
        let mut told = Vec::new();
        for &(device, _, rule) in standings.iter().filter(|standing| standing.1 == truth) {
            let Some(rule) = rule else { continue };
            let evidence = self.evidence(rule, device);
            // Eight like devices give one sentence, not eight.
            let gist = (&rule.place, evidence.as_ref().map(|evidence| evidence.seen.clone()));
            if told.contains(&gist) {
                continue;
            }
            reason.facts.extend(gist.1.iter().flatten().map(|(fact, _)| fact.clone()));
            reason.text += if told.is_empty() { "" } else { "; " };
            told.push(gist);
            reason.text += &match (&rule.marker, evidence) {
                (Marker::Requires(_), Some(evidence)) => format!("needs {evidence}"),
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
