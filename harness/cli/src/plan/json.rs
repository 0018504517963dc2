//! Plans as JSON.

use std::io;

use gpugate_capabilities::FormatVersion;
use gpugate_rules::{BinaryId, Bug, Place, Planned};
use serde::Serialize;

use super::coverage::{Cover, Coverage};
use super::machines::Target;
use super::matrix::{Matrix, word};
use super::reasoning::{self, Finding};
use crate::output::{self, Streamed};

#[derive(Serialize)]
struct Whole<'a, T> {
    format: FormatVersion,
    machines: Vec<&'a str>,
    tests: T,
}

#[derive(Serialize)]
struct Test<'a> {
    binary: &'a BinaryId,
    test: &'a str,
    coverage: Cover,
    plans: Vec<OnMachine<'a>>,
}

#[derive(Serialize)]
struct OnMachine<'a> {
    machine: &'a str,
    plan: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    bugs: &'a [Bug],
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'a Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<Vec<Finding<'a>>>,
}

pub fn print(matrix: &Matrix<'_>, coverage: &Coverage, with_steps: bool) -> io::Result<()> {
    let test = |row: usize| {
        let subject = &matrix.subjects[row];
        let plans = matrix.row(row).map(|(target, plan)| {
            let (reason, bugs, rule) = match plan {
                Planned::Run => (None, &[][..], None),
                Planned::Xfail(bugs) => (None, &bugs[..], None),
                Planned::Ignored(reason) => (Some(reason.as_str()), &[][..], None),
                Planned::Skip(reason) | Planned::Undecided(reason) | Planned::Refuse(reason) => {
                    (Some(reason.text.as_str()), reason.bug.as_slice(), reason.place.as_ref())
                }
            };
            let steps = with_steps.then(|| reasoning::findings(matrix, subject, target));
            OnMachine { machine: target.name(), plan: word(plan), reason, bugs, rule, steps }
        });
        let (binary, test) = (&subject.manifest.binary, &subject.test.name);
        Test { binary, test, coverage: coverage.0[row], plans: plans.collect() }
    };
    output::json(&Whole {
        format: FormatVersion,
        machines: matrix.targets.iter().map(Target::name).collect(),
        tests: Streamed(|| (0..matrix.subjects.len()).map(test)),
    })
}
