//! `gpugate skiplist`.

mod check;
mod editing;
mod loops;
mod manual;
mod prune;
mod review;
mod schema;
mod update;

use std::collections::BTreeSet;
use std::fs;
use std::ops::Deref;
use std::process::Command;

use gpugate_capabilities::{FormatVersion, Machine, Names};
use gpugate_engine::{RecordFile, Workspace, lists};
use gpugate_rules::{
    Attempt, BinaryId, Failure, Harness, Judgement, Lane, LaneSuite, Outcome, Plan, PlanRecord,
    Planned, Planner, Record, ResultRecord, SuiteRecord, Test, Verdict, judge,
};
use gpugate_testkit::{Folder, Ran};

use crate::cli::{GPUGATE, gpugate, words};

const LIST: &str = "skiplists/gpu.toml";
const BINARY: &str = "pkg::gpu";

fn machine(name: &str) -> Machine {
    Machine::builtin(name).unwrap()
}

fn fails(message: &str) -> Outcome {
    Outcome::Failed(Failure::Fail, message.to_owned())
}

/// A workspace with nothing to build. Its runs are played through the real rules and lists, with
/// given outcomes in place of bodies, and recorded in `runs/`.
struct Sandbox(Folder);

impl Deref for Sandbox {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.0
    }
}

impl Sandbox {
    fn new(list: &str) -> Self {
        let sandbox = Self(Folder::default());
        sandbox.write(LIST, list);
        sandbox
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("GPUGATE_RUNTIME_DIR", self.root()).current_dir(self.root());
        command
    }

    fn skiplist(&self, line: &str) -> Ran {
        Ran::of(self.command(GPUGATE).arg("skiplist").args(words(line)))
    }

    fn save_lane(&self, name: &str, tests: &[&str]) {
        let tests = [(BINARY.into(), BTreeSet::from_iter(tests.iter().map(|t| t.to_string())))];
        let suite = Some(LaneSuite { tests: tests.into(), ..LaneSuite::default() });
        let lane = Lane { suite, ..Lane::of(name, machine(name)) };
        self.write(&format!("ci/machines/{name}.json"), serde_json::to_string(&lane).unwrap());
    }

    fn plans(&self, machine: &Machine, tests: &[(&str, Outcome)]) -> Vec<Plan> {
        let skiplist = lists::load(&Workspace::at(self.root().into()).unwrap()).unwrap();
        let harness = if machine.devices.is_empty() { Harness::Foreign } else { Harness::Gpugate };
        let planner = Planner { machine, names: &Names::default(), harness };
        let plan = |name| planner.recheck(&skiplist.rules(&BINARY.into(), &Test::named(name)));
        tests.iter().map(|(name, _)| plan(name)).collect()
    }

    /// Plays a run with `--recheck`, in which a retry passes and `NotRun` is a test filtered out.
    /// Gives the tests that are red.
    fn play(&self, machine: &Machine, tests: &[(&str, Outcome)]) -> Vec<String> {
        let binary = BinaryId::from(BINARY);
        let run = fs::read_dir(self.path("runs")).map_or(0, Iterator::count).to_string();
        let file = RecordFile::open(&self.path(&format!("runs/{run}.jsonl"))).unwrap();
        let mut records = vec![Record::Suite(SuiteRecord {
            format: FormatVersion,
            run,
            time: 1,
            binary: binary.clone(),
            lane: None,
            machine: machine.clone(),
            stress: None,
        })];
        let mut red = Vec::new();
        for ((name, outcome), plan) in tests.iter().zip(self.plans(machine, tests)) {
            let (binary, test) = (binary.clone(), name.to_string());
            let planned = Planned::of(&plan, None);
            records.push(Record::Plan(PlanRecord {
                binary: binary.clone(),
                test: test.clone(),
                plan: planned,
                flaky: Vec::new(),
            }));
            let (Plan::Run(run), false) = (plan, matches!(outcome, Outcome::NotRun(_))) else {
                continue;
            };
            let (placement, attempt) = (&run.placements[0], Attempt::from(outcome.clone()));
            let judgement: Judgement = placement
                .retry(&run, &attempt, 1)
                .unwrap_or_else(|| judge(&run, placement, &attempt));
            red.extend((judgement.verdict >= Verdict::UnexpectedPass).then(|| test.clone()));
            records.push(Record::Result(ResultRecord {
                measured: Default::default(),
                binary,
                test,
                judgement,
                devices: placement.devices.clone(),
                seconds: 0.0,
                retry: false,
                output: String::new(),
            }));
        }
        file.append(records).unwrap();
        red
    }
}
