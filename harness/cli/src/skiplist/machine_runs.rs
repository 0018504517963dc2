//! Runs, grouped by the machine that they were made on.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use gpugate_capabilities::{Machine, Stack};
use gpugate_rules::Planned;

use super::known::KnownTests;
use crate::machine_diff::{are_alike, hardware};
use crate::project::Project;
use crate::records::{self, RunRecords};

/// The runs made on one machine, or on several machines that are alike.
pub struct MachineRuns {
    pub machine: Machine,
    pub runs: Vec<RunRecords>,
}

/// Reads these records, or the last run if none is named.
pub fn read(paths: &[PathBuf], project: &Project) -> Result<Vec<MachineRuns>> {
    let mut machines: Vec<MachineRuns> = Vec::new();
    records::for_each(paths, project, |mut run| {
        let Some(mut machine) = run.machine.take() else { return };
        // The last run was made on this machine, so if it did not probe the GPUs, do that now.
        if paths.is_empty() && machine.stack == Stack::Unprobed {
            machine.merge(&gpugate_engine::prober(project.settings.probe_timeout).run().machine);
        }
        match machines.iter_mut().find(|group| are_alike(&group.machine, &machine)) {
            Some(group) => {
                group.machine.merge(&machine);
                group.runs.push(run);
            }
            None => machines.push(MachineRuns { machine, runs: vec![run] }),
        }
    })?;
    Ok(machines)
}

/// Adds the tests that these runs recorded to `known`.
pub fn add_tests(machines: &[MachineRuns], known: &mut KnownTests) {
    for (binary, tests) in machines.iter().flat_map(|it| &it.runs).flat_map(|run| &run.tests) {
        let binary = known.binaries.entry(binary.clone()).or_default();
        for (name, records) in tests {
            match &records.plan {
                Some(Planned::Ignored(reason)) => binary.add_test(name, Some(reason)),
                _ => binary.add_test(name, None),
            }
        }
    }
}

impl MachineRuns {
    /// The names of its lanes, or else its hardware.
    pub fn label(&self) -> String {
        let lanes = BTreeSet::from_iter(self.runs.iter().filter_map(|run| run.lane.as_deref()));
        match lanes.is_empty() {
            // Labels are joined with commas, so avoid one inside a label.
            true => match hardware(&self.machine).rsplit_once(", ") {
                Some((gpus, os)) => format!("{gpus} ({os})"),
                None => hardware(&self.machine),
            },
            false => format!("lane {}", Vec::from_iter(lanes).join(" and ")),
        }
    }
}
