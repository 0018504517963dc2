//! The keeper's own process.

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use gpugate_engine::sys::Stream;
use gpugate_engine::{Error, Result, RunFolder, frame, logging};
use gpugate_rules::Judgement;
use rustix::net::{RecvFlags, recv};

use super::{Job, decode, socket, tag};
use crate::conduct::Conductor;
use crate::console::Console;
use crate::pool::{Pool, Visit};
use crate::suite::PlanFile;
use crate::variables::Variables;

const TICK: Duration = Duration::from_millis(25);
/// A keeper with no client for this long ends, in case a wrapper such as `strace -f` waits for it.
/// A later client starts another.
const IDLE_LIMIT: Duration = Duration::from_secs(10);
/// How long the tests that were running get to be killed and recorded.
const WIND_UP_LIMIT: Duration = Duration::from_secs(2);

struct Keeper {
    listener: UnixListener,
    /// Each team, by the bytes that its clients send.
    teams: Mutex<Vec<(Vec<u8>, Arc<Team>)>>,
    accepting: AtomicUsize,
    serving: AtomicUsize,
    served: AtomicUsize,
    run_has_ended: AtomicBool,
}

/// One binary's plans, and the workers for one environment.
struct Team {
    plans: PlanFile,
    conductor: Conductor,
    pool: Arc<Pool>,
}

struct Client<'a> {
    stream: &'a UnixStream,
    keeper: &'a Keeper,
}

pub(crate) fn main() -> ExitCode {
    let folder = std::env::args_os().nth(2).and_then(|path| RunFolder::at(path.into()));
    let listener = io::stdin().as_fd().try_clone_to_owned().map(UnixListener::from);
    let (Some(folder), Ok(listener), Ok(())) = (folder, listener, logging::install()) else {
        return ExitCode::FAILURE;
    };
    let (teams, accepting, serving, served, run_has_ended) = Default::default();
    let keeper = Keeper { listener, teams, accepting, serving, served, run_has_ended };
    let keeper: &'static Keeper = Box::leak(Box::new(keeper));
    keeper.add_acceptor();

    let (mut seen, mut quiet_since) = (0, Instant::now());
    while folder.owner.is_alive() && quiet_since.elapsed() < IDLE_LIMIT {
        thread::sleep(TICK);
        let served = keeper.served.load(SeqCst);
        if std::mem::replace(&mut seen, served) != served || keeper.serving.load(SeqCst) > 0 {
            quiet_since = Instant::now();
        }
    }
    // Those that connected before the socket went are still served.
    std::fs::remove_file(socket(&folder)).ok();
    let closed = Instant::now();
    while folder.owner.is_alive()
        && (closed.elapsed() < 4 * TICK || keeper.serving.load(SeqCst) > 0)
    {
        thread::sleep(TICK);
    }
    keeper.wind_up();
    if !folder.owner.is_alive() {
        folder.remove();
    }
    ExitCode::SUCCESS
}

impl Keeper {
    /// Threads are kept from one client to the next, and there is always one more to accept.
    fn add_acceptor(&'static self) {
        self.accepting.fetch_add(1, SeqCst);
        thread::spawn(move || {
            loop {
                let Ok((stream, _)) = self.listener.accept() else {
                    thread::sleep(TICK);
                    continue;
                };
                self.serving.fetch_add(1, SeqCst);
                if self.accepting.fetch_sub(1, SeqCst) == 1 {
                    self.add_acceptor();
                }
                if let Err(error) = self.serve(&stream) {
                    tracing::trace!("a client left: {error}");
                }
                self.served.fetch_add(1, SeqCst);
                self.accepting.fetch_add(1, SeqCst);
                self.serving.fetch_sub(1, SeqCst);
            }
        });
    }

    fn serve(&self, stream: &UnixStream) -> io::Result<()> {
        let mut requests = BufReader::new(stream);
        let common = frame::receive(&mut requests)?;
        let (job, variables): (Job, _) = Variables::read(&frame::receive(&mut requests)?)?;
        let mut client = Client { stream, keeper: self };
        let judgement = self.team(common).and_then(|team| {
            let row = team.plans.row(&job.name)?;
            let venue = Visit { pool: &team.pool, variables: &variables };
            Ok(team.conductor.conduct_named(
                &job.name,
                row.as_ref(),
                job.asked,
                &venue,
                &mut client,
            ))
        });
        let judgement = judgement.unwrap_or_else(|error| Judgement::refusal(error.to_string()));
        match judgement == Judgement::PLAIN_PASS {
            true => client.send(tag::PLAIN_PASS, &[]),
            false => client.send(tag::VERDICT, &serde_json::to_vec(&judgement)?),
        }
    }

    fn team(&self, common: Vec<u8>) -> Result<Arc<Team>> {
        let mut teams = self.teams.lock().expect("no holder panics");
        if let Some((_, team)) = teams.iter().rev().find(|(known, _)| *known == common) {
            return Ok(team.clone());
        }
        // A run may have thousands of binaries, and each team holds a thread and open files.
        teams.retain(|(_, team)| Arc::strong_count(team) > 1 || !team.pool.is_empty());
        let (plan, launch) = decode(&common).ok_or(Error::Input("a garbled request".into()))?;
        let plans = PlanFile::open(&plan)?;
        let conductor = Conductor::new(plans.header()?)?;
        let pool = Pool::new(launch, true)?;
        let team = Arc::new(Team { plans, conductor, pool });
        teams.push((common, team.clone()));
        Ok(team)
    }

    fn wind_up(&self) {
        self.run_has_ended.store(true, SeqCst);
        let began = Instant::now();
        while self.serving.load(SeqCst) > 0 && began.elapsed() < WIND_UP_LIMIT {
            thread::sleep(TICK);
        }
        self.teams.lock().expect("no holder panics").iter().for_each(|(_, team)| team.pool.close());
    }
}

impl Client<'_> {
    fn send(&mut self, tag: u8, bytes: &[u8]) -> io::Result<()> {
        frame::send(self.stream, &[&[tag], bytes].concat())
    }
}

impl Console for Client<'_> {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let tag = if stream == Stream::Out { tag::STDOUT } else { tag::STDERR };
        // `is_gone` notices a client that has died.
        self.send(tag, bytes).ok();
    }

    fn is_gone(&mut self) -> bool {
        // A client sends nothing after its request, so anything but "no data yet" is its end.
        let heard = recv(self.stream, &mut [0], RecvFlags::DONTWAIT | RecvFlags::PEEK);
        heard != Err(rustix::io::Errno::AGAIN) || self.keeper.run_has_ended.load(SeqCst)
    }
}
