//! Plans as JSON.

use std::collections::BTreeMap;
use std::io;

use gpugate_capabilities::{Facts, FormatVersion};
use gpugate_rules::{BinaryId, Bug, Place, Planned};
use serde::Serialize;

use super::coverage::Coverage;
use super::machines::PlanMachine;
use super::matrix::{Matrix, word};
use super::reasoning::{self, RuleExplanation};
use super::unplanned::UnplannedTests;
use crate::output;

#[derive(Serialize)]
struct PlanJson<'a> {
    format: FormatVersion,
    machines: Vec<&'a str>,
    /// The facts that were assumed of built-in machines.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    assumed: BTreeMap<&'a str, &'a Facts>,
    tests: Vec<TestPlansJson<'a>>,
    #[serde(flatten)]
    unplanned: &'a UnplannedTests,
}

#[derive(Serialize)]
struct TestPlansJson<'a> {
    binary: &'a BinaryId,
    test: &'a str,
    coverage: Coverage,
    plans: Vec<MachinePlanJson<'a>>,
}

#[derive(Serialize)]
struct MachinePlanJson<'a> {
    machine: &'a str,
    plan: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    bugs: &'a [Bug],
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'a Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<Vec<RuleExplanation<'a>>>,
}

/// Whether each plan shows how each rule came out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RuleSteps {
    Include,
    Omit,
}

pub fn print(matrix: &Matrix<'_>, unplanned: &UnplannedTests, steps: RuleSteps) -> io::Result<()> {
    let test = |row: usize| {
        let test = &matrix.tests[row];
        let plans = matrix.row(row).map(|(machine, plan)| {
            let (reason, bugs, rule) = match plan {
                Planned::Run => (None, &[][..], None),
                Planned::Xfail(bugs) => (None, &bugs[..], None),
                Planned::Ignored(reason) => (Some(reason.as_str()), &[][..], None),
                Planned::Skip(reason) | Planned::Undecided(reason) | Planned::Refuse(reason) => {
                    (Some(reason.text.as_str()), reason.bug.as_slice(), reason.place.as_ref())
                }
            };
            let steps = (steps == RuleSteps::Include)
                .then(|| reasoning::explanations(matrix, test, machine));
            MachinePlanJson { machine: machine.name(), plan: word(plan), reason, bugs, rule, steps }
        });
        let (binary, test) = (&test.manifest.binary, &test.definition.name);
        TestPlansJson { binary, test, coverage: Coverage::of(matrix, row), plans: plans.collect() }
    };
    output::json(&PlanJson {
        format: FormatVersion,
        machines: matrix.machines.iter().map(PlanMachine::name).collect(),
        assumed: matrix.machines.iter().filter_map(|it| Some((it.name(), it.assumed()?))).collect(),
        unplanned,
        tests: (0..matrix.tests.len()).map(test).collect(),
    })
}
