//! Runs, gathered by the machine that they were made on.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use gpugate_capabilities::{Machine, Stack};
use gpugate_engine::prober;
use gpugate_rules::Planned;

use super::known::Known;
use crate::likeness::{are_alike, hardware};
use crate::project::Project;
use crate::records::{self, Run};

/// A machine, or several that nothing tells apart, and the runs made there.
pub struct Site {
    pub machine: Machine,
    pub runs: Vec<Run>,
}

/// The sites of these records, or of the last run.
pub fn read(paths: &[PathBuf], project: &Project) -> Result<Vec<Site>> {
    let mut sites: Vec<Site> = Vec::new();
    records::for_each(paths, project, |run| {
        let Some(mut machine) = run.machine.take() else { return };
        // The last run was made here, so what it had no need to ask can still be learnt.
        if paths.is_empty() && machine.stack == Stack::Unprobed {
            machine.merge(&prober(project.settings.probe_timeout).run().machine);
        }
        match sites.iter_mut().find(|site| are_alike(&site.machine, &machine)) {
            Some(site) => {
                site.machine.merge(&machine);
                site.runs.push(std::mem::take(run));
            }
            None => sites.push(Site { machine, runs: vec![std::mem::take(run)] }),
        }
    })?;
    Ok(sites)
}

/// Makes the tests that the runs saw known.
pub fn teach(sites: &[Site], known: &mut Known) {
    for (binary, tests) in sites.iter().flat_map(|site| &site.runs).flat_map(|run| &run.tests) {
        let seen = tests.iter().map(|(name, records)| match &records.plan {
            Some(Planned::Ignored(reason)) => (name, Some(reason)),
            _ => (name, None),
        });
        known.learn(binary, seen);
    }
}

impl Site {
    /// Its lanes, or else its hardware.
    pub fn label(&self) -> String {
        let lanes = BTreeSet::from_iter(self.runs.iter().filter_map(|run| run.lane.as_deref()));
        match lanes.is_empty() {
            // Labels are listed with commas between them.
            true => match hardware(&self.machine).rsplit_once(", ") {
                Some((gpus, os)) => format!("{gpus} ({os})"),
                None => hardware(&self.machine),
            },
            false => format!("lane {}", Vec::from_iter(lanes).join(" and ")),
        }
    }
}
