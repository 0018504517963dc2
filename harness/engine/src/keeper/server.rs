//! The keeper's own process.

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use gpugate_rules::Judgement;
use rustix::net::{RecvFlags, recv};

use super::surroundings::{ClientSetting, decode};
use crate::console::{Caller, Console, print_for_user};
use crate::error::{Error, Result};
use crate::execution::TestDriver;
use crate::logging;
use crate::planning::PlanStore;
use crate::pool::{BinaryPool, Dispatcher, Launch};
use crate::protocol::{KeeperReply, Reuse, TestRequest, Variables};
use crate::run::RunFolder;
use crate::sys::{self, Outputs, Stream};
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
    binaries: Mutex<Vec<Arc<ServedBinary>>>,
    activity: Mutex<Activity>,
    run_has_ended: AtomicBool,
}

struct Activity {
    clients: usize,
    last_change: Instant,
}

/// One test binary in one environment.
struct ServedBinary {
    /// The bytes by which its clients are known.
    setting: Vec<u8>,
    plans: PlanStore,
    driver: TestDriver,
    pool: BinaryPool,
    /// How many of its planned tests have a verdict.
    ended: AtomicU32,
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
    let activity = Mutex::new(Activity { clients: 0, last_change: Instant::now() });
    let (binaries, run_has_ended) = Default::default();
    let keeper: &Keeper =
        Box::leak(Box::new(Keeper { folder, dispatcher, binaries, activity, run_has_ended }));
    thread::spawn(move || keeper.accept_clients(&listener));

    let owner = keeper.folder.owner;
    keeper.wait_until_quiet(IDLE_LIMIT, || owner.is_alive());
    // Those that connected before the socket went are still served.
    std::fs::remove_file(keeper.folder.socket()).ok();
    keeper.count_clients(0);
    keeper.wait_until_quiet(4 * TICK, || owner.is_alive());
    keeper.run_has_ended.store(true, SeqCst);
    let ended = Instant::now();
    keeper.wait_until_quiet(Duration::ZERO, || ended.elapsed() < WIND_UP_LIMIT);
    if !owner.is_alive() {
        keeper.folder.remove();
    }
    true
}

impl Keeper {
    fn activity(&self) -> MutexGuard<'_, Activity> {
        self.activity.lock().expect("no holder panics")
    }

    fn count_clients(&self, change: isize) {
        let mut activity = self.activity();
        activity.clients = activity.clients.saturating_add_signed(change);
        activity.last_change = Instant::now();
    }

    /// Waits until there has been no client for `quiet`, or `keep_waiting` says no.
    fn wait_until_quiet(&self, quiet: Duration, keep_waiting: impl Fn() -> bool) {
        let is_quiet = |it: &Activity| it.clients == 0 && it.last_change.elapsed() >= quiet;
        while keep_waiting() && !is_quiet(&self.activity()) {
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
        let request: TestRequest = frame.message()?;
        let variables = Variables(frame.attachment.split_off(request.variables_at));
        let mut client = Client { stream, pid: request.client, keeper: self };
        let judgement = self.binary(frame.attachment).and_then(|binary| {
            let Some(test) = binary.plans.test(&request.test)? else {
                return Ok(TestDriver::no_such_test(&request.test));
            };
            let asked = (request.invocation, &variables);
            let judgement = binary.driver.run(&test, asked, &binary.pool, &mut client);
            let counts = !request.invocation.is_retry && !test.is_listed_as_ignored();
            if counts && binary.ended.fetch_add(1, SeqCst) + 1 == binary.driver.suite.tests_to_run {
                binary.pool.finish();
            }
            Ok(judgement)
        });
        let judgement = judgement.unwrap_or_else(|error| Judgement::refusal(error.to_string()));
        wire::send(stream, &KeeperReply::Verdict(Box::new(judgement)), &[])
    }

    fn binary(&self, setting: Vec<u8>) -> Result<Arc<ServedBinary>> {
        let mut binaries = self.binaries.lock().expect("no holder panics");
        if let Some(known) = binaries.iter().rev().find(|known| known.setting == setting) {
            return Ok(known.clone());
        }
        // A run may have thousands of binaries, and each holds a file open.
        binaries.retain(|it| it.ended.load(SeqCst) < it.driver.suite.tests_to_run);
        let garbled = || Error::Input("the keeper cannot read this client's request".to_owned());
        let ClientSetting { plans, program, surroundings } =
            decode(&setting).ok_or_else(garbled)?;
        let driver = TestDriver::new(plans.suite()?)?;
        let launch = Launch {
            suite: driver.suite.clone(),
            program,
            surroundings: Some(surroundings),
            outputs: Outputs::Separate,
            reuse: Reuse::Warm,
        };
        let pool = BinaryPool::new(self.dispatcher.clone(), launch);
        let binary = Arc::new(ServedBinary { setting, plans, driver, pool, ended: 0.into() });
        binaries.push(binary.clone());
        Ok(binary)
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
