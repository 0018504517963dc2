//! All that one run recorded.

use std::collections::BTreeMap;

use gpugate_capabilities::Machine;
use gpugate_rules::{
    BinaryId, Bug, Outcome, Planned, ProblemRecord, Record, ResultRecord, SealRecord, Shard,
    StartRecord, Stress, Verdict, WorkerRecord,
};

#[derive(Debug, Default)]
pub struct RunRecords {
    pub id: String,
    /// When it began, in seconds since 1970.
    pub time: u64,
    pub lane: Option<String>,
    /// The machine, with the facts that any of its binaries read. `None` if no binary was listed.
    pub machine: Option<Machine>,
    /// Only `gpugate run` writes a start record.
    pub start: Option<StartRecord>,
    /// A run with a start and no seal was killed.
    pub seal: Option<SealRecord>,
    pub tests: BTreeMap<BinaryId, BTreeMap<String, TestRecords>>,
    pub stress: Option<Stress>,
    pub workers: Vec<WorkerRecord>,
    pub problems: Vec<ProblemRecord>,
    /// The file and number of its last line, if that was cut off.
    pub cut_off: Option<String>,
    /// A digest of its lines, by which a second copy of the run is recognised.
    pub(super) fingerprint: u64,
}

/// What a run recorded of one test.
#[derive(Debug, Default)]
pub struct TestRecords {
    /// Its last plan. A setup script can have a binary planned again.
    pub plan: Option<Planned>,
    /// The bugs for which that plan knows it to be flaky.
    pub flaky: Vec<Bug>,
    /// Its results in order: several after retries or a stress run.
    pub results: Vec<ResultRecord>,
}

impl RunRecords {
    pub(super) fn new(id: &str, time: u64) -> Self {
        Self { id: id.to_owned(), time, ..Self::default() }
    }

    pub fn add(&mut self, record: Record) {
        match record {
            Record::Start(start) => {
                self.lane = start.lane.clone().or(self.lane.take());
                self.start = Some(start);
            }
            Record::Suite(suite) => {
                self.lane = self.lane.take().or(suite.lane);
                self.stress = self.stress.or(suite.stress);
                self.tests.entry(suite.binary).or_default();
                match &mut self.machine {
                    Some(machine) => merge_views(machine, suite.machine),
                    None => self.machine = Some(suite.machine),
                }
            }
            Record::Plan(plan) => {
                let test = self.test(plan.binary, plan.test);
                (test.plan, test.flaky) = (Some(plan.plan), plan.flaky);
            }
            Record::Result(mut result) => {
                result.migrate();
                result.judgement.shorten();
                self.test(result.binary.clone(), result.test.clone()).results.push(result);
            }
            Record::Worker(worker) => self.workers.push(worker),
            Record::Problem(problem) => self.problems.push(problem),
            Record::Seal(seal) => {
                for (binary, names) in seal.selected.iter().flatten() {
                    names.iter().for_each(|name| _ = self.test(binary.clone(), name.clone()));
                }
                self.seal = Some(seal);
            }
        }
    }

    fn test(&mut self, binary: BinaryId, name: String) -> &mut TestRecords {
        self.tests.entry(binary).or_default().entry(name).or_default()
    }

    /// What it recorded of one test.
    pub fn records_of(&self, binary: &BinaryId, test: &str) -> Option<&TestRecords> {
        self.tests.get(binary)?.get(test)
    }

    /// Every test that was planned, selected or run, in order.
    pub fn tests(&self) -> impl Iterator<Item = (&BinaryId, &str, &TestRecords)> {
        self.tests.iter().flat_map(|(binary, tests)| {
            tests.iter().map(move |(name, records)| (binary, name.as_str(), records))
        })
    }

    pub fn shard(&self) -> Option<Shard> {
        self.start.as_ref()?.shard
    }

    /// Whether it looks like `cargo nextest list`: there were tests to run, and none ran. A run
    /// that skipped every test has no results either, but is not a listing.
    pub fn is_listing(&self) -> bool {
        self.start.is_none()
            && self.problems.is_empty()
            && self.tests().all(|(.., test)| test.results.is_empty())
            && self.tests().any(|(.., test)| test.is_meant_to_run())
    }
}

impl TestRecords {
    pub fn is_meant_to_run(&self) -> bool {
        !matches!(self.plan, Some(Planned::Skip(_) | Planned::Ignored(_)))
    }

    /// The bugs that its plan names, whatever then became of it.
    pub fn planned_bugs(&self) -> Vec<Bug> {
        let bugs = match &self.plan {
            Some(Planned::Xfail(bugs)) => bugs,
            Some(Planned::Skip(reason) | Planned::Undecided(reason) | Planned::Refuse(reason)) => {
                reason.bug.as_slice()
            }
            _ => &[],
        };
        [bugs, &self.flaky].concat()
    }

    /// The worst result, and the verdict that it counts as. A failure counts as flaky if nextest
    /// retried it and the retry was neither red nor a skip, unless it was the machine's failure.
    pub fn worst(&self) -> Option<(Verdict, &ResultRecord)> {
        let counted = self.results.iter().enumerate().map(|(index, result)| {
            let mut retries = self.results[index + 1..].iter().take_while(|later| later.retry);
            let verdict = result.judgement.verdict;
            let is_good = |later: Verdict| !later.is_red() && later != Verdict::Skip;
            let is_machines = matches!(result.judgement.outcome, Outcome::MachineFailure(_));
            let is_made_good =
                verdict.is_red() && !is_machines && retries.any(|r| is_good(r.judgement.verdict));
            (if is_made_good { Verdict::Flaky } else { verdict }, result)
        });
        counted.max_by_key(|(verdict, _)| *verdict)
    }
}

/// Adds another binary's view of the machine. One binary may find a driver on its own run path and
/// another find none, so where they disagree, the one that saw more devices is right.
fn merge_views(machine: &mut Machine, mut other: Machine) {
    if machine.devices.len() == other.devices.len() {
        return machine.merge(&other);
    }
    if machine.devices.len() < other.devices.len() {
        std::mem::swap(machine, &mut other);
    }
    other.facts.merge(&machine.facts);
    machine.facts = other.facts;
}
