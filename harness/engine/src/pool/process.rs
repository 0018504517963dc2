//! A worker's process, as the thread that supervises it sees it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use gpugate_rules::{Leftover, Outcome, Record, WorkerEnd, WorkerRecord};

use super::habits::{Acquisitions, Amount};
use super::job::{Choice, JobDetails, PoolState};
use super::launch::{Launched, WorkerKind, out_of_turn};
use crate::console::{Captured, Console, Tail};
use crate::execution::{EarlierTest, Execution};
use crate::lease::Lease;
use crate::protocol::{FromWorker, Reuse, TaskReport, ToWorker};
use crate::sanitizer::SanitizerLog;
use crate::scheduler::Sharing;
use crate::supervisor::{Stop, Supervisor};

/// How many of the tests before a failure are named.
const REMEMBERED: usize = 20;
/// How long the driver gets to tear a worker's contexts down, before the worker is killed.
const TEARDOWN: Duration = Duration::from_secs(1);

/// How much of a worker's exit to wait for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Until {
    /// All but the driver's teardown.
    HandlersHaveRun,
    /// All of it, since a tool that wraps the worker gives its verdict in the exit status.
    Gone,
}

pub(super) struct WorkerProcess {
    process: Supervisor,
    sanitizer_log: Option<SanitizerLog>,
    lease: Option<Lease>,
    pool: Arc<PoolState>,
    record: WorkerRecord,
    has_ended: bool,
    /// The last tests that it has run, oldest first.
    recent: VecDeque<Arc<EarlierTest>>,
    /// What those have left that it may keep. None before its first test.
    kept: Option<Vec<Amount>>,
    unchecked: Option<Arc<()>>,
}

impl WorkerProcess {
    /// Starts a worker that suits the job `like`, on the devices of `lease`.
    pub fn start(
        like: &JobDetails,
        mut lease: Option<Lease>,
        asked: SystemTime,
        console: &mut dyn Console,
    ) -> Result<Self, Outcome> {
        let (pool, started) = (like.pool.clone(), SystemTime::now());
        let Choice { devices, test, .. } = &like.choices[lease.as_ref().map_or(0, Lease::choice)];
        let reuse = if like.sharing.is_fresh() { Reuse::Never } else { Reuse::Warm };
        let kind = WorkerKind { reuse, devices, lease: lease.as_mut(), variables: &test.variables };
        let Launched { mut process, sanitizer_log } = pool.launch.start(kind, console)?;
        let ready = SystemTime::now().into();
        let record = WorkerRecord {
            binary: pool.launch.suite.binary.clone(),
            id: process.id(),
            devices: devices.clone(),
            asked: asked.into(),
            started: started.into(),
            ready,
            ended: ready,
            tests: 0,
            last_test: None,
            end: WorkerEnd::Retired,
        };
        let (recent, kept, unchecked) = Default::default();
        let has_ended = false;
        Ok(Self { process, sanitizer_log, lease, pool, record, has_ended, recent, kept, unchecked })
    }

    /// Whether it takes no further test.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Whether it has neither died nor printed since its last test. Either would be blamed on the
    /// next one.
    pub fn is_as_it_was_left(&mut self) -> bool {
        self.recent.is_empty() || self.process.is_quiet()
    }

    /// Runs a job. `contexts_on` tells how many contexts a device has.
    pub fn run(&mut self, job: &JobDetails, contexts_on: &dyn Fn(&str) -> usize) -> Execution {
        self.unchecked.get_or_insert_with(|| self.pool.unchecked.clone());
        let placement = job.choices.iter().position(|it| it.devices == self.record.devices);
        let placement = placement.expect("a job gets only a worker that suits it");
        let (choice, mut console) = (&job.choices[placement], job);
        let mut tail = Tail::new(&mut console);
        let before = job.preceded_by.as_ref().map(|test| self.run_task(test, &mut tail));

        // What was sampled while it was idle says nothing of this test.
        self.lease.as_mut().map(Lease::take_memory_seen);
        let began = SystemTime::now();
        let reported = before.transpose().and_then(|_| self.run_task(&choice.test, &mut tail));
        let finding = self.take_finding();
        let end = match (&reported, job.sharing) {
            (_, Sharing::Fresh(reason)) => Some(WorkerEnd::SingleUse(reason)),
            _ if finding.is_some() => Some(WorkerEnd::Replaced(Leftover::Failure)),
            (Err(_), _) => Some(WorkerEnd::Replaced(Leftover::Failure)),
            (Ok(report), _) => {
                self.review(choice, report, contexts_on).err().map(WorkerEnd::Replaced)
            }
        };
        let is_alive = reported.is_ok();
        let execution = reported.map_or_else(Execution::from, Execution::from);
        let mut execution = execution.of_task(&choice.test.task, began);
        (execution.placement, execution.worker) = (placement, Some(self.record.id));
        execution.finding = finding;
        execution.memory = self.lease.as_mut().map(Lease::take_memory_seen).unwrap_or_default();
        if end.is_some() {
            execution.earlier = self.recent.iter().cloned().collect();
        }
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
        }
        self.recent.push_back(choice.test.clone());
        self.record.tests += 1;

        let Some(end) = end else { return execution };
        let until = if job.sharing.is_fresh() { Until::Gone } else { Until::HandlersHaveRun };
        if !is_alive {
            self.process.kill();
        } else if let Some(outcome) = self.exit(until, &mut tail) {
            match execution.earlier.is_empty() {
                // Sanitizers and destructors report at exit, so that is part of the test.
                true => execution.attempt.outcomes.push(outcome),
                // A fault has failed this test, and explains whatever goes wrong after it.
                false if execution.attempt.fault.is_some() => {}
                false => self.blame_its_tests(&outcome),
            }
        }
        self.end(end);
        execution
    }

    fn take_finding(&mut self) -> Option<Outcome> {
        self.sanitizer_log.as_mut()?.take_finding()
    }

    fn run_task(&mut self, test: &EarlierTest, tail: &mut Tail<'_>) -> Result<TaskReport, Outcome> {
        self.process.send(&ToWorker::Run(test.task.clone()), &test.variables.0);
        match self.process.receive(test.timeout, tail) {
            Ok(FromWorker::Finished(_, report)) => Ok(report),
            // The body has called `exit`, and its status is on the way.
            Ok(FromWorker::Exiting) => {
                Err(self.process.wait(test.timeout, tail).outcome("in its body", tail))
            }
            Ok(other) => Err(out_of_turn(&other)),
            Err(stop) => Err(stop.outcome("in its body", tail)),
        }
    }

    /// Says why it cannot serve another test, if it cannot.
    fn review(
        &mut self,
        choice: &Choice,
        report: &TaskReport,
        contexts_on: &dyn Fn(&str) -> usize,
    ) -> Result<(), Leftover> {
        report.leftover.clone().map_or(Ok(()), Err)?;
        if choice.expectation.as_ref().is_some_and(|it| !it.is_met_by(&report.attempt)) {
            return Err(Leftover::Failure);
        }
        let suite = &self.pool.launch.suite;
        let others =
            |&index: &usize| contexts_on(&suite.devices[index].slots.device).saturating_sub(1);
        let seen = Acquisitions {
            test: &choice.test.task.name,
            acquired: &report.acquired,
            before: self.kept.as_deref(),
            device_memory: suite.least_memory(&choice.devices),
            neighbours: choice.devices.iter().map(others).sum::<usize>() as u64,
        };
        self.kept = Some(self.pool.habits.lock().expect("no holder panics").review(&seen)?);
        Ok(())
    }

    /// Tells it to exit, and returns the outcome if that goes wrong.
    fn exit(&mut self, until: Until, console: &mut dyn Console) -> Option<Outcome> {
        let (limit, mut tail) = (Some(self.pool.launch.suite.start_limit), Tail::new(console));
        self.process.send(&ToWorker::Exit, &[]);
        let stop = match self.process.receive(limit, &mut tail) {
            Ok(FromWorker::Exiting) if until == Until::HandlersHaveRun => {
                return self.take_finding();
            }
            Ok(FromWorker::Exiting) => self.process.wait(limit, &mut tail),
            Ok(other) => return Some(out_of_turn(&other)),
            Err(stop) => stop,
        };
        let is_clean = matches!(stop, Stop::Ended(status) if status.success());
        let unclean = || (!is_clean).then(|| stop.outcome("after its body had ended", &tail));
        self.take_finding().or_else(unclean)
    }

    fn blame_its_tests(&self, outcome: &Outcome) {
        let names =
            Vec::from_iter(self.recent.iter().map(|test| test.task.name.as_str())).join(", ");
        let tests = match self.record.tests as usize - self.recent.len() {
            0 => names,
            more => format!("{more} tests and then {names}"),
        };
        self.pool.problems.add(&self.pool.launch.suite, &tests, outcome);
    }

    fn end(&mut self, end: WorkerEnd) {
        let last_test = self.recent.back().map(|test| test.task.name.clone());
        tracing::debug!(pid = self.record.id, last_test, ?end, "a worker ended");
        let record =
            WorkerRecord { ended: SystemTime::now().into(), last_test, end, ..self.record.clone() };
        // A worker with no device costs next to nothing, and there may be one for each test.
        if !record.devices.is_empty() {
            // A record file that cannot be written has failed its tests already.
            self.pool.launch.suite.record(Record::Worker(record)).ok();
        }
        (self.has_ended, self.unchecked) = (true, None);
    }

    /// Ends it for this reason, unless a test has ended it, and waits for it to go.
    pub fn retire(mut self, end: WorkerEnd) {
        let mut nowhere = Captured::default();
        if !self.has_ended {
            if let Some(outcome) =
                self.exit(Until::HandlersHaveRun, &mut nowhere).filter(|_| !self.recent.is_empty())
            {
                self.blame_its_tests(&outcome);
            }
            self.end(end);
        }
        self.process.wait(Some(TEARDOWN), &mut nowhere);
    }
}
