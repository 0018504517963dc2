//! Which test gets which warm worker. Only bookkeeping: nothing here waits.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gpugate_engine::{Demand, Pressure};

use super::call::Call;
use super::growth::{Backlog, Pace, first_workers};
use super::worker::{Request, Worker};
use crate::suite::Header;

/// How long a worker stays without a test.
const IDLE_LIMIT: Duration = Duration::from_secs(1);
/// A generous figure for what a context takes of a device's memory.
const CONTEXT_SIZE: u64 = 768 << 20;

/// The workers, and the tests that wait for one, in the order that they came.
#[derive(Default)]
pub(super) struct Seats {
    seats: Vec<Seat>,
    queue: Vec<Waiter>,
    last_id: u64,
    pace: Pace,
    /// Since when there has always been a test waiting behind a ready worker.
    backlog_since: Option<Instant>,
    /// How many tests the binary has to run on a device.
    planned: u32,
    /// How many such tests have ended.
    ended: u32,
    /// How many workers start together, before any test has ended.
    first_workers: usize,
}

/// The tests that a worker suits.
struct Offer {
    choices: Vec<Vec<usize>>,
    exclusive: bool,
}

struct Waiter {
    id: u64,
    call: Arc<Call>,
    since: Instant,
}

/// A place for a worker, from the decision to start it until it is sent away.
struct Seat {
    id: u64,
    /// One choice once the worker has its lease, and until then all that it may get.
    offer: Offer,
    leased: Vec<String>,
    /// How many other contexts its devices had at the last look.
    neighbours: usize,
    state: State,
    /// Whether it must go as soon as its test has ended.
    must_leave: bool,
}

enum State {
    Starting(String),
    Busy(String),
    Idle(Box<Worker>, Instant),
}

/// What a waiting test should do.
pub(super) enum Turn {
    /// Use this seat's worker.
    Take(u64, Box<Worker>),
    /// Start a worker for this seat.
    Start(u64),
    Wait,
}

/// What a worker should do when its test has ended.
pub(super) enum Next {
    Serve(Arc<Call>, Worker),
    Rest,
    Leave(Worker),
}

impl Seat {
    fn may_serve(&self, need: &Request) -> bool {
        !self.must_leave
            && self.offer.exclusive == need.exclusive
            && self.offer.choices.iter().any(|devices| need.choices.contains(devices))
    }

    fn idle_since(&self) -> Option<Instant> {
        match self.state {
            State::Idle(_, since) => Some(since),
            _ => None,
        }
    }
}

impl Seats {
    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn seat(&mut self, id: u64) -> &mut Seat {
        self.seats.iter_mut().find(|seat| seat.id == id).expect("only its user vacates a seat")
    }

    /// Queues a test.
    pub fn join(&mut self, call: &Arc<Call>, header: &Header) -> u64 {
        (self.planned, self.first_workers) = (header.gpu_tests, first_workers(header));
        let id = self.next_id();
        self.queue.push(Waiter { id, call: call.clone(), since: Instant::now() });
        id
    }

    /// Takes a test off the queue, unless it has just been given a worker.
    pub fn leave(&mut self, id: u64) -> bool {
        self.queue.extract_if(.., |waiter| waiter.id == id).count() > 0
    }

    /// `has_room` says whether a further lease could be had at once.
    pub fn turn(&mut self, id: u64, has_room: &dyn Fn() -> bool) -> Turn {
        // One that is off the queue is about to get its answer.
        let Some(at) = self.queue.iter().position(|waiter| waiter.id == id) else {
            return Turn::Wait;
        };
        let need = &self.queue[at].call.request;
        // The most recently used worker goes first, so that a surplus falls idle and leaves.
        let suitable = self.seats.iter_mut().filter(|seat| seat.may_serve(need));
        if let Some(seat) =
            suitable.filter(|s| s.idle_since().is_some()).max_by_key(|s| s.idle_since())
            && let State::Idle(worker, _) =
                std::mem::replace(&mut seat.state, State::Busy(need.name.clone()))
        {
            self.queue.remove(at);
            return Turn::Take(seat.id, worker);
        }
        if !self.should_start(at, has_room) {
            return Turn::Wait;
        }
        let need = &self.queue.remove(at).call.request;
        self.seats.push(Seat {
            id,
            offer: Offer { choices: need.choices.clone(), exclusive: need.exclusive },
            leased: Vec::new(),
            neighbours: 0,
            state: State::Starting(need.name.clone()),
            must_leave: false,
        });
        Turn::Start(id)
    }

    fn should_start(&self, at: usize, has_room: &dyn Fn() -> bool) -> bool {
        let (need, since) = (&self.queue[at].call.request, self.queue[at].since);
        let suitable: Vec<&Seat> = self.seats.iter().filter(|seat| seat.may_serve(need)).collect();
        // A worker with no device costs next to nothing.
        if need.choices[0].is_empty() {
            return true;
        }
        let is_like = |other: &Waiter| {
            let other = &other.call.request;
            other.exclusive == need.exclusive && other.choices == need.choices
        };
        if suitable.is_empty() {
            return !self.queue[..at].iter().any(is_like);
        }
        if self.ended == 0 && !need.exclusive && suitable.len() < self.first_workers {
            return has_room();
        }
        // The driver creates contexts one after another, so a second would only delay the first.
        let is_starting = suitable.iter().any(|seat| matches!(seat.state, State::Starting(_)));
        let Some(backlog_since) = self.backlog_since.filter(|_| !is_starting) else { return false };
        let is_used = |device: &usize| suitable.iter().any(|s| s.offer.choices[0].contains(device));
        let backlog = Backlog {
            waited: backlog_since.max(since).elapsed(),
            lasted: backlog_since.elapsed(),
            workers: suitable.len() as u32,
            planned: self.planned,
            has_unused_devices: need.choices.iter().any(|devices| !devices.iter().any(is_used)),
        };
        self.pace.should_grow(backlog) && has_room()
    }

    /// Notes that a seat's worker has started, and is about to serve the test that started it.
    pub fn fill(&mut self, id: u64, worker: &Worker) {
        if !worker.devices.is_empty() {
            self.pace.worker_started(worker.start_cost);
        }
        let seat = self.seat(id);
        seat.offer.choices = vec![worker.devices.clone()];
        seat.leased.clone_from(&worker.leased);
        if let State::Starting(name) = &mut seat.state {
            seat.state = State::Busy(std::mem::take(name));
        }
        self.note_backlog();
    }

    fn note_backlog(&mut self) {
        let is_ready = |seat: &&Seat| matches!(seat.state, State::Busy(_));
        let is_behind = |waiter: &Waiter| {
            self.seats.iter().filter(is_ready).any(|seat| seat.may_serve(&waiter.call.request))
        };
        let has_backlog = self.queue.iter().any(is_behind);
        self.backlog_since = has_backlog.then(|| self.backlog_since.unwrap_or_else(Instant::now));
    }

    /// Gives a seat up, and has the waiting tests think again.
    pub fn vacate(&mut self, id: u64) {
        self.seats.retain(|seat| seat.id != id);
        self.note_backlog();
        self.queue.iter().for_each(|waiter| waiter.call.wake());
    }

    /// Takes a worker back from a test that took `duration`. It goes to the first test that it suits.
    pub fn give_back(&mut self, id: u64, mut worker: Worker, duration: Duration) -> Next {
        if !worker.devices.is_empty() {
            let workers = self.seats.iter().filter(|seat| !seat.leased.is_empty()).count();
            self.pace.test_ended(duration, workers as u32);
        }
        // Free memory is the whole device's, so what the other contexts take is allowed for.
        let (gone, total) = worker.memory;
        let allowed = (total / 8).min(1 << 30) + CONTEXT_SIZE * self.seat(id).neighbours as u64;
        if self.seat(id).must_leave || !worker.is_clean() || gone > allowed {
            worker.silence();
            self.vacate(id);
            return Next::Leave(worker);
        }
        let seat = self.seats.iter().find(|seat| seat.id == id).expect("it has not been vacated");
        let first = self.queue.iter().position(|waiter| seat.may_serve(&waiter.call.request));
        let (state, next) = match first.map(|at| self.queue.remove(at).call) {
            Some(call) => (State::Busy(call.request.name.clone()), Next::Serve(call, worker)),
            None => (State::Idle(Box::new(worker), Instant::now()), Next::Rest),
        };
        self.seat(id).state = state;
        self.note_backlog();
        next
    }

    #[cfg(unix)]
    pub fn is_empty(&self) -> bool {
        self.seats.is_empty()
    }

    pub fn holds_devices(&self) -> bool {
        self.seats.iter().any(|seat| !seat.leased.is_empty())
    }

    /// The tests that hold the workers, or wait for a lease to start one.
    pub fn occupants(&self) -> Vec<String> {
        let name = |seat: &Seat| match &seat.state {
            State::Busy(name) => Some(name.clone()),
            State::Starting(name) => Some(format!("whatever {name} waits for")),
            State::Idle(..) => None,
        };
        self.seats.iter().filter_map(name).collect()
    }

    /// The workers to send away now, given which devices others wait for.
    pub fn make_room(&mut self, demand: &HashMap<String, Demand>) -> Vec<Worker> {
        self.note_backlog();
        for seat in &mut self.seats {
            let demands = || seat.leased.iter().filter_map(|device| demand.get(device));
            let level = demands().map(|demand| demand.pressure).max().unwrap_or_default();
            seat.neighbours = demands().map(|demand| demand.holders.saturating_sub(1)).sum();
            seat.must_leave |= match seat.idle_since() {
                Some(since) => level > Pressure::None || since.elapsed() > IDLE_LIMIT,
                None => level == Pressure::All,
            };
        }
        self.take_idle_if(|seat| seat.must_leave)
    }

    /// Counts a test that had a device, and gives the idle workers if it was the binary's last.
    /// Every context that stays makes the next binary's slower to create.
    pub fn count_end(&mut self) -> Vec<Worker> {
        self.ended += 1;
        let was_last = self.ended == self.planned && self.queue.is_empty();
        if was_last { self.take_idle() } else { Vec::new() }
    }

    pub fn take_idle(&mut self) -> Vec<Worker> {
        self.take_idle_if(|_| true)
    }

    fn take_idle_if(&mut self, chosen: impl Fn(&Seat) -> bool) -> Vec<Worker> {
        let idle = self.seats.extract_if(.., |seat| seat.idle_since().is_some() && chosen(seat));
        let worker = |seat: Seat| match seat.state {
            State::Idle(worker, _) => Some(*worker),
            _ => None,
        };
        idle.filter_map(worker).collect()
    }
}
