//! A test's whole reasoning: each rule, the values seen, and where the rule stands.

use std::io::{self, Write};

use gpugate_capabilities::Truth;
use gpugate_rules::{Marker, Place, Step};
use serde::Serialize;

use super::machines::Target;
use super::matrix::{Matrix, Subject, why, word};
use super::show;
use crate::output::{BOLD, DIM, plain_line};

/// How one rule came out on one device.
#[derive(Serialize)]
pub struct Finding<'a> {
    rule: String,
    place: &'a Place,
    #[serde(skip_serializing_if = "Option::is_none")]
    device: Option<usize>,
    outcome: &'static str,
    #[serde(skip_serializing_if = "String::is_empty")]
    seen: String,
}

pub fn findings<'a>(
    matrix: &Matrix<'_>,
    subject: &Subject<'a>,
    target: &Target,
) -> Vec<Finding<'a>> {
    let finding = |Step { rule, device, truth, evidence }| {
        let outcome = match (truth, &rule.marker) {
            (Truth::Undecided, _) => "undecided",
            (Truth::True, Marker::Requires(_)) => "met",
            (Truth::False, Marker::Requires(_)) => "not met",
            (Truth::True, _) => "applies",
            (Truth::False, _) => "does not apply",
        };
        let when = rule.when.as_ref().map(|when| format!(" when {when}")).unwrap_or_default();
        Finding {
            rule: format!("{}{when}", rule.marker),
            place: &rule.place,
            device: device.filter(|_| evidence.as_ref().is_some_and(|seen| seen.device.is_some())),
            outcome,
            seen: evidence.map(|evidence| evidence.readings()).unwrap_or_default(),
        }
    };
    let steps = matrix.planner(subject, target).steps(&subject.rules);
    let mut findings = Vec::from_iter(steps.into_iter().map(finding));
    // A rule that looks at no device comes out the same on each.
    findings.dedup_by(|a, b| {
        (a.place, &a.rule, a.device, &a.seen) == (b.place, &b.rule, b.device, &b.seen)
    });
    findings
}

pub fn write(out: &mut impl Write, matrix: &Matrix<'_>) -> io::Result<()> {
    for (row, subject) in matrix.subjects.iter().enumerate() {
        let place =
            subject.test.place.as_ref().map(|place| format!("  {place}")).unwrap_or_default();
        writeln!(
            out,
            "{BOLD}{}{BOLD:#}{DIM}{}{DIM:#}",
            plain_line(&subject.name()),
            plain_line(&place)
        )?;
        for (target, plan) in matrix.row(row) {
            let (style, word) = (show::style(plan), word(plan).to_uppercase());
            let (machine, why) =
                (plain_line(target.name()), plain_line(&format!("  {}", why(plan))));
            writeln!(out, "  {machine}: {style}{word}{style:#}{}", why.trim_end())?;
            for Finding { rule, place, outcome, seen, .. } in findings(matrix, subject, target) {
                let seen = if seen.is_empty() { seen } else { format!(", as {seen}") };
                writeln!(
                    out,
                    "      {}",
                    plain_line(&format!("{place}  {rule}: {outcome}{seen}"))
                )?;
            }
        }
        writeln!(out)?;
    }
    Ok(())
}
