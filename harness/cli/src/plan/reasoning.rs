//! Explains a test's plan: each rule, where it is written, and the values that decided it.

use std::io::{self, Write};

use gpugate_capabilities::Truth;
use gpugate_rules::{Place, Step};
use serde::Serialize;

use super::machines::PlanMachine;
use super::matrix::{Matrix, TestWithRules, why, word};
use super::show;
use crate::output::{BOLD, DIM, plain_line};

/// How one rule came out on one device.
#[derive(Serialize)]
pub struct RuleExplanation<'a> {
    rule: String,
    place: &'a Place,
    #[serde(skip_serializing_if = "Option::is_none")]
    device: Option<usize>,
    outcome: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    seen: String,
}

pub fn explanations<'a>(
    matrix: &Matrix<'_>,
    test: &TestWithRules<'a>,
    machine: &PlanMachine,
) -> Vec<RuleExplanation<'a>> {
    let explain = |Step { rule, device, truth, evidence }| {
        let outcome = match (truth, &rule.marker) {
            (Truth::Undecided, _) => "undecided",
            (Truth::True, marker) if marker.requirement().is_some() => "met",
            (Truth::False, marker) if marker.requirement().is_some() => "not met",
            (Truth::True, _) => "applies",
            (Truth::False, _) => "does not apply",
        };
        let when = rule.when.as_ref().map(|when| format!(" when {when}")).unwrap_or_default();
        RuleExplanation {
            rule: format!("{}{when}", rule.marker),
            place: &rule.place,
            device: device.filter(|_| evidence.as_ref().is_some_and(|seen| seen.device.is_some())),
            outcome,
            seen: evidence.map(|evidence| evidence.readings()).unwrap_or_default(),
        }
    };
    let steps = matrix.planner(test, machine).steps(&test.rules);
    let mut explanations = Vec::from_iter(steps.into_iter().map(explain));
    // A rule that uses no device's facts is the same on every device, so show it once.
    explanations.dedup_by(|a, b| {
        (a.place, &a.rule, a.device, &a.seen) == (b.place, &b.rule, b.device, &b.seen)
    });
    explanations
}

pub fn write(out: &mut impl Write, matrix: &Matrix<'_>) -> io::Result<()> {
    for (row, test) in matrix.tests.iter().enumerate() {
        let place = test.definition.place.as_ref().map(|place| format!("  {place}"));
        let (name, place) = (plain_line(&test.name()), plain_line(&place.unwrap_or_default()));
        writeln!(out, "{BOLD}{name}{BOLD:#}{DIM}{place}{DIM:#}")?;
        for (machine, plan) in matrix.row(row) {
            let (style, word) = (show::style(plan), word(plan).to_uppercase());
            let (name, why) = (plain_line(machine.name()), plain_line(&format!("  {}", why(plan))));
            writeln!(out, "  {name}: {style}{word}{style:#}{}", why.trim_end())?;
            for explanation in explanations(matrix, test, machine) {
                let RuleExplanation { rule, place, outcome, seen, .. } = explanation;
                let seen = if seen.is_empty() { seen } else { format!(", as {seen}") };
                let line = plain_line(&format!("{place}  {rule}: {outcome}{seen}"));
                writeln!(out, "      {line}")?;
            }
        }
        writeln!(out)?;
    }
    Ok(())
}
