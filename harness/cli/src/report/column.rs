//! One machine of a report: its runs, and anything that is wrong with them.

use std::collections::{BTreeMap, BTreeSet};

use gpugate_capabilities::{Fact, Machine, Reading};
use gpugate_rules::{ProblemKind, Shard, WorkerRecord};
use serde::Serialize;

use super::cell::TestStatus;
use super::stress::StressCounts;
use super::timeline::Timeline;
use crate::machine_diff::{are_alike, difference, hardware};
use crate::records::RunRecords;

const MAIN_DEVICE_FACTS: [&str; 7] = [
    "gpu.name",
    "gpu.sm",
    "gpu.memory",
    "gpu.mig",
    "gpu.mig_instance",
    "gpu.virtualization",
    "gpu.driver_model",
];

#[derive(Debug, Default, Serialize)]
pub struct Column {
    pub name: String,
    pub lane: Option<String>,
    pub machine: Option<Machine>,
    pub runs: Vec<RunSummary>,
    /// How many tests have each status.
    pub counts: BTreeMap<TestStatus, usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stress: Option<StressCounts>,
    /// What is wrong with the machine, if its GPU stack is broken or a device is sick or full.
    pub sickness: Option<String>,
    /// What makes the report red, apart from its tests.
    pub problems: Vec<String>,
    /// What a reader should know about the records. These do not make the report red.
    pub caveats: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct RunSummary {
    pub id: String,
    pub time: u64,
    pub shard: Option<Shard>,
    pub sealed: bool,
    pub filtered: Option<bool>,
    pub exit: Option<i32>,
    #[serde(skip)]
    pub timeline: Option<Timeline>,
    #[serde(skip)]
    pub workers: Vec<WorkerRecord>,
}

impl Column {
    /// Whether `run` belongs here: it has the same lane, or neither has a lane and the machines
    /// are alike.
    pub fn takes(&self, run: &RunRecords) -> bool {
        match (&self.lane, &self.machine, &run.machine) {
            _ if self.lane != run.lane => false,
            (Some(_), ..) | (None, None, None) => true,
            (None, Some(ours), Some(theirs)) => are_alike(ours, theirs),
            _ => false,
        }
    }

    /// Notes how `run` ended. `worst` is the worst status of the tests that it selected.
    pub fn add_run(&mut self, run: &RunRecords, worst: TestStatus) {
        match (&mut self.machine, &run.machine) {
            (Some(ours), Some(theirs)) if self.lane.is_none() => ours.merge(theirs),
            (Some(_), _) => {}
            (None, theirs) => self.machine.clone_from(theirs),
        }
        self.add_problems(run);
        if let Some(asked) = run.stress {
            self.stress.get_or_insert_with(|| StressCounts::new(asked)).add(run);
        }
        let (id, shard, seal) = (&run.id, run.shard(), run.seal.as_ref());
        let name = shard.map_or(format!("run {id}"), |shard| format!("shard {shard} (run {id})"));
        match seal {
            None if run.start.is_some() => {
                self.problems.push(format!("{name} has no seal: it was killed, or is still going"));
            }
            None => self.caveats.push(format!(
                "{name} is not sealed, so this report cannot vouch for its completeness: \
                 `gpugate run` seals its records"
            )),
            Some(seal) if !seal.complaints.is_empty() => {
                seal.complaints.iter().for_each(|text| self.add_problem(text.clone()));
            }
            Some(seal) if seal.exit != 0 && !worst.is_red() && run.problems.is_empty() => {
                self.problems.push(format!(
                    "{name} exited with code {}, for a cause outside these records: see its output",
                    seal.exit
                ))
            }
            Some(_) => {}
        }
        for caveat in seal.iter().flat_map(|seal| &seal.caveats) {
            if !self.caveats.contains(caveat) {
                self.caveats.push(caveat.clone());
            }
        }
        if let Some(line) = &run.cut_off {
            self.caveats.push(format!("{line}: the last line is cut off, and was left out"));
        }
        self.runs.push(RunSummary {
            id: id.clone(),
            time: run.time,
            shard,
            sealed: seal.is_some(),
            filtered: seal.map(|seal| seal.filtered),
            exit: seal.map(|seal| seal.exit),
            timeline: Timeline::of(run),
            workers: run.workers.clone(),
        });
    }

    fn add_problems(&mut self, run: &RunRecords) {
        if let Some(machine) = run.machine.as_ref().filter(|machine| machine.stack.is_broken()) {
            self.sickness.get_or_insert_with(|| format!("the GPU stack is {}", machine.stack));
        }
        for problem in &run.problems {
            if matches!(problem.kind, ProblemKind::SickDevice | ProblemKind::FullDevice) {
                self.sickness.get_or_insert_with(|| problem.text.clone());
            }
            self.add_problem(problem.to_string());
        }
    }

    /// Each binary and each shard may report the same problem, which is kept once.
    fn add_problem(&mut self, text: String) {
        if !self.problems.contains(&text) {
            self.problems.push(text);
        }
    }

    /// Whether one of its problems says what is wrong with the machine.
    pub fn reports_its_sickness(&self) -> bool {
        self.sickness.as_ref().is_some_and(|it| self.problems.iter().any(|p| p.starts_with(it)))
    }

    /// The shards that left no records, although another shard of the same split did.
    pub fn missing_shards(&self) -> Vec<Shard> {
        let present: BTreeSet<Shard> = self.runs.iter().filter_map(|run| run.shard).collect();
        let totals: BTreeSet<u16> = present.iter().map(|shard| shard.total).collect();
        let all = |total| (1..=total).map(move |index| Shard { index, total });
        totals.into_iter().flat_map(all).filter(|shard| !present.contains(shard)).collect()
    }

    /// The names and values of the host's facts and of each device's main facts. The second
    /// device's names start with `gpu1.`, and so on.
    pub fn main_facts(&self) -> Vec<(String, String)> {
        let Some(machine) = &self.machine else { return Vec::new() };
        let mut all = vec![("stack".to_owned(), machine.stack.to_string())];
        let valued = |(fact, reading): (&Fact, &Reading)| {
            Some((fact.to_string(), reading.value()?.to_string()))
        };
        all.extend(machine.facts.iter().filter_map(valued));
        for (index, device) in machine.devices.iter().enumerate() {
            let prefix = if index == 0 { "gpu".to_owned() } else { format!("gpu{index}") };
            all.extend(MAIN_DEVICE_FACTS.into_iter().filter_map(|name| {
                Some((name.replacen("gpu", &prefix, 1), device.facts.value(name)?.to_string()))
            }));
        }
        all
    }

    /// Its GPUs and system, in a few words.
    pub fn hardware(&self) -> String {
        self.machine.as_ref().map_or("unknown machine".to_owned(), hardware)
    }
}

/// Names each column after its lane, or else its hardware. Columns that would share a name also get
/// a fact in which they differ.
pub fn name(columns: &mut [Column]) {
    let plain = Vec::from_iter(columns.iter().map(|c| c.lane.clone().unwrap_or(c.hardware())));
    for index in 0..columns.len() {
        let namesakes =
            (0..columns.len()).filter(|&other| other != index && plain[other] == plain[index]);
        let differences: BTreeSet<String> = namesakes
            .filter_map(|other| {
                let (fact, reading) =
                    difference(columns[index].machine.as_ref()?, columns[other].machine.as_ref()?)?;
                Some(format!(", {fact} {}", crate::probe::cell(reading)))
            })
            .collect();
        columns[index].name = plain[index].clone() + &String::from_iter(differences);
    }
}
