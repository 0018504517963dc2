//! How many copies and iterations ran, where a run asked for several.

use std::collections::BTreeMap;

use gpugate_rules::{Outcome, Stress, Verdict};
use serde::Serialize;

use crate::records::RunRecords;
use crate::words::count;

#[derive(Debug, Serialize)]
pub struct StressCounts {
    pub asked: Stress,
    /// How many tests ran as each number of copies.
    pub tests_by_copies: BTreeMap<u32, usize>,
    /// How many tests were repeated.
    pub repeated: usize,
}

impl StressCounts {
    pub fn new(asked: Stress) -> Self {
        Self { asked, tests_by_copies: BTreeMap::new(), repeated: 0 }
    }

    pub fn add(&mut self, run: &RunRecords) {
        for (verdict, result) in run.tests().filter_map(|(.., test)| test.worst()) {
            let has_run = matches!(result.judgement.outcome, Outcome::Passed | Outcome::Failed(..));
            if has_run && verdict != Verdict::Skip {
                *self.tests_by_copies.entry(result.measured.copies.unwrap_or(1)).or_default() += 1;
                self.repeated += usize::from(result.measured.iterations.is_some());
            }
        }
    }

    /// What was asked for, and what came of it.
    pub fn lines(&self) -> Vec<String> {
        let (Stress { copies, iterations }, mut lines) = (self.asked, Vec::new());
        let by_copies = self.tests_by_copies.iter().rev().map(|(&copies, &tests)| match copies {
            1 => format!("{} ran as one copy", count(tests, "test")),
            _ => format!("{} ran as {copies} copies at once", count(tests, "test")),
        });
        let all: usize = self.tests_by_copies.values().sum();
        if copies > 1 && all > 0 {
            lines.push(format!(
                "--threads-per-test {copies}: {}",
                Vec::from_iter(by_copies).join(", ")
            ));
        }
        if iterations > 1 && all > 0 {
            let all = count(all, "test");
            lines.push(format!("--iterations {iterations}: repeated {} of {all}", self.repeated));
        }
        lines
    }

    /// A stress run that ran tests and stressed none of them has shown nothing.
    pub fn problem(&self) -> Option<String> {
        let most_copies = *self.tests_by_copies.keys().next_back()?;
        let option = match self.asked {
            Stress { copies: 2.., .. } if most_copies == 1 => "--threads-per-test",
            Stress { iterations: 2.., .. } if self.repeated == 0 => "--iterations",
            _ => return None,
        };
        Some(format!(
            "{option} had no effect on any test that ran\nA plain test needs gpugate's runner for \
             that (`gpugate init --drop-in`), and `thread_unsafe` keeps a test to one copy"
        ))
    }
}
