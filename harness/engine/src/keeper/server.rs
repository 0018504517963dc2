//! The keeper's own process.

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use gpugate_rules::Judgement;
use rustix::net::{RecvFlags, recv};

use super::binary::ServedBinary;
use super::messages::{KeeperReply, ToKeeper};
use super::surroundings::{ClientSetting, decode};
use crate::console::{Caller, Console, print_for_user};
use crate::error::{Error, Result};
use crate::logging;
use crate::pool::{BinaryPool, Dispatcher};
use crate::protocol::Variables;
use crate::run::RunFolder;
use crate::sys::{self, Stream};
use crate::wire::{self, Frame};

const TICK: Duration = Duration::from_millis(25);
/// A keeper with no client for this long ends, in case a wrapper such as `strace -f` waits for it.
/// A later client starts another.
const IDLE_LIMIT: Duration = Duration::from_secs(10);
/// How long the tests that were running get to be killed and recorded when the run has ended.
const WIND_UP_LIMIT: Duration = Duration::from_secs(2);

struct Keeper {
    folder: RunFolder,
    dispatcher: Arc<Dispatcher>,
    /// By the bytes that clients send of their setting.
    routes: Mutex<Vec<(Vec<u8>, Route)>>,
    traffic: Mutex<Traffic>,
    run_has_ended: AtomicBool,
}

struct Traffic {
    clients: usize,
    last_change: Instant,
}

/// Where the clients that have one setting are served.
#[derive(Clone)]
struct Route {
    binary: Arc<ServedBinary>,
    pool: Arc<BinaryPool>,
}

/// The `main` of a keeper. It returns false if it could not start.
pub(crate) fn serve() -> bool {
    let folder = std::env::args_os().nth(2).and_then(|path| RunFolder::at(path.into()));
    let listener = io::stdin().as_fd().try_clone_to_owned().map(UnixListener::from);
    let (Some(folder), Ok(listener), Ok(dispatcher)) = (folder, listener, Dispatcher::start())
    else {
        return false;
    };
    // Its starter has refused a bad filter already.
    logging::install_for(Some(folder.owner)).ok();
    let traffic = Mutex::new(Traffic { clients: 0, last_change: Instant::now() });
    let (routes, run_has_ended) = Default::default();
    let keeper: &Keeper =
        Box::leak(Box::new(Keeper { folder, dispatcher, routes, traffic, run_has_ended }));
    thread::spawn(move || keeper.accept_clients(&listener));

    let owner = keeper.folder.owner;
    keeper.wait_until_quiet(IDLE_LIMIT, || owner.is_alive());
    if owner.is_alive() {
        keeper.finish_all();
    }
    // Those that connected before the socket went are still served.
    std::fs::remove_file(keeper.folder.socket()).ok();
    keeper.count_clients(0);
    keeper.wait_until_quiet(4 * TICK, || owner.is_alive());
    keeper.run_has_ended.store(true, SeqCst);
    let ended = Instant::now();
    keeper.wait_until_quiet(Duration::ZERO, || ended.elapsed() < WIND_UP_LIMIT);
    let finishing = thread::spawn(|| keeper.finish_all());
    while !finishing.is_finished() && ended.elapsed() < WIND_UP_LIMIT {
        thread::sleep(TICK);
    }
    if !owner.is_alive() {
        keeper.folder.remove();
    }
    true
}

impl Keeper {
    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().expect("no holder panics")
    }

    fn count_clients(&self, change: isize) {
        let mut traffic = self.traffic();
        traffic.clients = traffic.clients.saturating_add_signed(change);
        traffic.last_change = Instant::now();
    }

    /// Waits until there has been no client for `quiet`, or `keep_waiting` says no.
    fn wait_until_quiet(&self, quiet: Duration, keep_waiting: impl Fn() -> bool) {
        let is_quiet = |it: &Traffic| it.clients == 0 && it.last_change.elapsed() >= quiet;
        while keep_waiting() && !is_quiet(&self.traffic()) {
            thread::sleep(TICK);
        }
    }

    fn accept_clients(&'static self, listener: &UnixListener) {
        for stream in listener.incoming() {
            let Ok(stream) = stream else {
                thread::sleep(TICK);
                continue;
            };
            self.count_clients(1);
            thread::spawn(move || {
                if let Err(error) = self.serve_client(&stream) {
                    tracing::trace!("a client left: {error}");
                }
                self.count_clients(-1);
            });
        }
    }

    fn serve_client(&self, stream: &UnixStream) -> io::Result<()> {
        let mut frame = Frame::receive(BufReader::new(stream))?;
        let ToKeeper::Run(request) = frame.message()? else {
            self.finish_all();
            return wire::send(stream, &KeeperReply::Finished, &[]);
        };
        let variables = Variables(frame.attachment.split_off(request.variables_at));
        let mut client = Client { stream, pid: request.client, keeper: self };
        let judgement = self
            .route(frame.attachment)
            .and_then(|Route { binary, pool }| binary.run(&request, &variables, &pool, &mut client))
            .unwrap_or_else(|error| Judgement::refusal(error.to_string()));
        wire::send(stream, &KeeperReply::Verdict(Box::new(judgement)), &[])
    }

    fn route(&self, setting: Vec<u8>) -> Result<Route> {
        let mut routes = self.routes.lock().expect("no holder panics");
        if let Some((_, route)) = routes.iter().rev().find(|(known, _)| *known == setting) {
            return Ok(route.clone());
        }
        // A run may have thousands of routes, and each holds a file open.
        routes
            .retain(|(_, route)| !route.binary.has_ended() || Arc::strong_count(&route.binary) > 1);
        let garbled = || Error::Input("the keeper cannot read this client's request".to_owned());
        let ClientSetting { plans, program, surroundings } =
            decode(&setting).ok_or_else(garbled)?;
        let binary = match routes.iter().find(|(_, it)| it.binary.plans.folder == plans.folder) {
            Some((_, route)) => route.binary.clone(),
            None => Arc::new(ServedBinary::new(plans)?),
        };
        let pool = binary.add_pool(self.dispatcher.clone(), program, surroundings);
        let route = Route { binary, pool };
        routes.push((setting, route.clone()));
        Ok(route)
    }

    /// Lets every worker exit. What goes wrong with that is in the records.
    fn finish_all(&self) {
        let routes = self.routes.lock().expect("no holder panics").clone();
        routes.iter().for_each(|(_, route)| drop(route.binary.finish()));
    }
}

/// The connection to one client.
struct Client<'a> {
    stream: &'a UnixStream,
    pid: u32,
    keeper: &'a Keeper,
}

impl Console for Client<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        // `caller` notices a client that has died.
        wire::send(self.stream, &KeeperReply::Output(stream), bytes).ok();
    }

    fn notice(&mut self, text: &str) {
        let line = format!("gpugate: {text}\n");
        if !print_for_user(Some(self.keeper.folder.owner), line.as_bytes()) {
            self.output(Stream::Err, line.as_bytes());
        }
    }

    fn caller(&mut self) -> Caller {
        // A client sends nothing after its request, so anything but "no data yet" is its end.
        let heard = recv(self.stream, &mut [0], RecvFlags::DONTWAIT | RecvFlags::PEEK);
        if heard != Err(rustix::io::Errno::AGAIN) || self.keeper.run_has_ended.load(SeqCst) {
            Caller::Gone
        } else if sys::is_suspended(self.pid) {
            Caller::Suspended
        } else {
            Caller::Waiting
        }
    }
}
