//! A worker, as the process that started it sees it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use gpugate_engine::Lease;
use gpugate_engine::sys::{Child, Event, Kind};
use gpugate_rules::Outcome;
use serde::de::DeserializeOwned;

use super::{Launch, Stop, supervise};
use crate::body::Task;
use crate::conduct::{Execution, Order};
use crate::console::{Console, Tail, Terminal};
use crate::message;
use crate::variables::Variables;
use crate::worker::{Reply, Setup};

/// How many of the tests before a failure are named.
const REMEMBERED: usize = 20;
/// How long a worker with no test may take to exit before it is killed.
const RETIREMENT: Duration = Duration::from_secs(1);

pub(super) struct Worker {
    /// Declared before the lease, so that the process has gone when the lease is given up.
    child: Child,
    lease: Option<Lease>,
    /// Its devices, as indices in the machine.
    pub devices: Vec<usize>,
    /// Its devices, as the ledger names them.
    pub leased: Vec<String>,
    /// How long it took from its lease to being ready.
    pub start_cost: Duration,
    /// How much less device memory is free than when it started, and how much there is in all.
    pub memory: (u64, u64),
    condition: Condition,
    /// When its latest test began, and which of that test's placements it had.
    began: Instant,
    placement: usize,
    served: usize,
    recent: VecDeque<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Condition {
    Clean,
    /// A test left something behind.
    Soiled,
    Dead,
}

/// A test, ready to be sent to a worker that has any one of `choices` for its devices.
pub(super) struct Request {
    pub name: String,
    pub choices: Vec<Vec<usize>>,
    pub exclusive: bool,
    /// One for each choice.
    tasks: Vec<Task>,
    variables: Variables,
}

impl Request {
    pub fn new(order: &Order<'_>, variables: &Variables) -> Self {
        Self {
            name: order.name.to_owned(),
            choices: order.placements.iter().map(|placement| placement.devices.clone()).collect(),
            exclusive: order.run.exclusive,
            tasks: (0..order.placements.len()).map(|placement| order.task(placement)).collect(),
            variables: variables.clone(),
        }
    }
}

impl Worker {
    /// Starts a worker on the devices of `lease`, and waits until it holds their contexts.
    pub fn start(
        launch: &Launch,
        variables: &Variables,
        order: &Order<'_>,
        lease: Option<Lease>,
        is_warm: bool,
        console: &mut dyn Console,
    ) -> Result<Self, Outcome> {
        let began = Instant::now();
        let header = order.header;
        let devices = order.placements[lease.as_ref().map_or(0, |l| l.choice)].devices.clone();
        let mut command = launch.command();
        header.confine(&mut command, &devices);
        let child = Child::spawn(command, Kind::Worker, launch.merge).map_err(|error| {
            Outcome::NotRun(format!("cannot start {}: {error}", launch.program.display()))
        })?;
        let described = || devices.iter().map(|&index| &header.devices[index]);
        let mut worker = Self {
            child,
            lease,
            leased: described().map(|device| device.slots().device).collect(),
            start_cost: Duration::ZERO,
            memory: (0, described().map(|device| device.memory).sum()),
            devices,
            condition: Condition::Clean,
            began,
            placement: 0,
            served: 0,
            recent: VecDeque::new(),
        };
        let lease = worker.lease.as_ref().map(Lease::token);
        worker.send(&variables.with(&Setup {
            stamp: header.stamp,
            is_warm,
            lease,
            devices: header.identify(&worker.devices),
        }));
        worker.send(header.world.as_bytes());
        let mut tail = Tail::new(console);
        let ready = worker.receive::<Result<(), String>>(Some(header.start_limit), &mut tail);
        ready
            .map_err(|stop| match stop.outcome("before it had a context", &tail) {
                Outcome::Failed(_, message) => Outcome::NotRun(message),
                other => other,
            })?
            .map_err(Outcome::NotRun)?;
        worker.start_cost = began.elapsed();
        tracing::debug!(pid = worker.child.id(), cost = ?worker.start_cost, "a worker started");
        Ok(worker)
    }

    fn send(&mut self, message: &[u8]) {
        // If it has died, the next wait says how.
        self.child.send(message).ok();
    }

    fn dismiss(&mut self) {
        self.send(&Variables::default().with(&None::<()>));
    }

    fn receive<T: DeserializeOwned>(
        &mut self,
        limit: Option<Duration>,
        console: &mut dyn Console,
    ) -> Result<T, Stop> {
        let received = supervise(&mut self.child, limit, console);
        let parsed = received.and_then(|bytes| message::read_whole(&bytes).map_err(Stop::Lost));
        parsed.inspect_err(|_| self.condition = Condition::Dead)
    }

    /// Whether it has neither died nor printed since its last test: either would be blamed on
    /// the next one.
    pub fn is_alive(&mut self) -> bool {
        let mut is_silent = true;
        let event = self.child.wait(Duration::ZERO, &mut |_, _| is_silent = false);
        matches!(event, Ok(Event::Quiet)) && is_silent && self.child.is_listening()
    }

    pub fn is_clean(&self) -> bool {
        self.condition == Condition::Clean
    }

    /// Sets a test going.
    pub fn begin(&mut self, request: &Request) {
        let placement = request.choices.iter().position(|devices| *devices == self.devices);
        self.placement = placement.expect("a test gets only a worker that suits it");
        self.began = Instant::now();
        self.send(&request.variables.with(&Some(&request.tasks[self.placement])));
    }

    /// Waits for the end of the test that has begun.
    pub fn conclude(&mut self, order: &Order<'_>, console: &mut dyn Console) -> Execution {
        let mut tail = Tail::new(console);
        let attempt = match self.receive::<Reply>(order.run.timeout, &mut tail) {
            Ok(reply) => {
                self.memory.0 = reply.memory_gone;
                if let Some(what) = reply.left_behind {
                    tracing::debug!(pid = self.child.id(), "{} left {what} behind", order.name);
                    self.condition = Condition::Soiled;
                }
                reply.attempt
            }
            Err(stop) => stop.outcome("in its body", &tail).into(),
        };
        let duration = self.began.elapsed();
        let after = (self.served > 0 && !self.is_clean()).then(|| self.history());
        self.served += 1;
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
        }
        self.recent.push_back(order.name.to_owned());
        Execution { attempt, placement: Some(self.placement), duration, after }
    }

    fn history(&self) -> String {
        let names = self.recent.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        match self.served - self.recent.len() {
            0 => names,
            more => format!("{more} tests, and then {names}"),
        }
    }

    /// Ends a worker that served one test alone. An exit that goes wrong is that test's outcome
    /// too, since that is where sanitizers and destructors report.
    pub fn finish(mut self, order: &Order<'_>, console: &mut dyn Console) -> Option<Outcome> {
        if self.condition == Condition::Dead {
            return None;
        }
        self.dismiss();
        let mut tail = Tail::new(console);
        match self.receive::<()>(Some(order.header.start_limit), &mut tail).err()? {
            Stop::Ended(status) if status.success() => None,
            stop => Some(stop.outcome("after its body had ended", &tail)),
        }
    }

    /// Stops at once whatever a test left running.
    pub fn silence(&mut self) {
        if !self.is_clean() {
            self.child.kill();
        }
    }

    /// Tells a clean worker to end, for a process that is about to exit and need not wait for it.
    /// The worker keeps the lease alive until it has gone.
    pub fn abandon(mut self) {
        self.dismiss();
        std::mem::forget(self);
    }

    /// Ends a worker that no test is waiting on.
    pub fn retire(mut self) {
        if self.is_clean() {
            self.dismiss();
            let mut nowhere = Terminal { captured: Some(Vec::new()), owner: None };
            self.receive::<()>(Some(RETIREMENT), &mut nowhere).ok();
        }
    }
}
