//! The files through which all of a user's runs share the queue of claims.
//!
//! Each claim is a file, beside a second file on which its holders keep a shared lock. When the
//! claim is no longer live, however that came about, the next reader clears it away. The second
//! file is empty until the claim's context has had another beside it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::queue::{Claim, ClaimKind, Demand, DeviceKey, Queue, QueuedClaim, SILENCE_LIMIT};
use crate::console::Console;
use crate::error::{Context, Error, Result};
use crate::files::{digest, files_in, open_lock, replace_file};
use crate::monitor::Meter;
use crate::supervisor::Stopwatch;
use crate::sys::{self, Process};

/// The version of a claim's file. A user's projects share these files, whatever gpugate each has.
const VERSION: u32 = 1;
/// How often the claim at the head of the queue looks at the ledger.
const POLL_EVERY: Duration = Duration::from_millis(10);

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    #[serde(default)]
    version: u32,
    #[serde(flatten)]
    contents: T,
}

/// The claims of all of a user's runs.
#[derive(Debug, Clone)]
pub(crate) struct Ledger {
    folder: PathBuf,
}

/// A claim's files, which are given up when this is dropped.
#[derive(Debug)]
struct ClaimFile {
    path: PathBuf,
    queued: QueuedClaim,
    held: File,
}

/// A granted claim. It ends when this has been dropped and the process that uses it has gone.
#[derive(Debug)]
pub struct Lease {
    file: ClaimFile,
    /// Whether its memory fits beside all that others had been promised.
    pub(crate) fits: bool,
    meter: Option<Meter>,
}

/// What was seen of a test's use of its devices' memory.
#[derive(Debug, Clone, Copy, Default)]
pub struct MemorySeen {
    /// The most that it added to what its process held on one device, if that was sampled.
    pub peak: Option<u64>,
    /// Whether another of this user's test processes has had a context beside its own.
    pub had_company: bool,
}

impl Ledger {
    /// The ledger in this runtime folder.
    pub fn in_folder(runtime_folder: &Path) -> Self {
        Self { folder: runtime_folder.join("leases") }
    }

    /// Queues for `claim`. Between its looks it calls `keep_waiting`, and leaves the queue if that
    /// says no.
    pub fn lease(
        &self,
        claim: &Claim,
        mut keep_waiting: impl FnMut() -> bool,
    ) -> Result<Option<Lease>> {
        let mut waiting: Option<ClaimFile> = None;
        loop {
            let mut ahead = 0;
            if let Some(_lock) = self.lock()? {
                let queue = Queue { claims: &self.read()?, now: SystemTime::now() };
                // The claim is made again if someone has emptied the folder.
                let mut file = match waiting.take().filter(|file| file.path.exists()) {
                    Some(file) => file,
                    None => self.create(queue.place(claim.clone()))?,
                };
                file.queued.granted = queue.free_choice(&file.queued);
                let heard = file.queued.heard.and_then(|heard| heard.elapsed().ok());
                let is_due = heard.is_none_or(|silence| silence > SILENCE_LIMIT / 4);
                if is_due || file.queued.granted.is_some() || !file.path.exists() {
                    file.queued.heard = Some(queue.now);
                    file.write()?;
                }
                if file.queued.granted.is_some() {
                    return Ok(Some(self.grant(file, &queue)));
                }
                let devices = claim.choices.iter().flatten();
                let counts = devices.map(|it| queue.ahead_of(&file.queued, &it.device).len());
                // A reservation may pass others, so its turn can come at any time.
                let most = if claim.is_reservation() { 2 } else { usize::MAX };
                ahead = counts.min().unwrap_or(0).min(most);
                waiting = Some(file);
            }
            if !keep_waiting() {
                return Ok(None);
            }
            // Each look reads the whole ledger, and a claim far back has contexts to wait for.
            std::thread::sleep((POLL_EVERY * (1 + 2 * ahead as u32)).min(SILENCE_LIMIT / 10));
        }
    }

    fn grant(&self, file: ClaimFile, queue: &Queue<'_>) -> Lease {
        let own = &file.queued;
        let is_neighbour = |other: &&QueuedClaim| {
            !own.claim.is_reservation() && own.held().any(|it| other.has_context_on(&it.device))
        };
        for id in queue.claims.iter().filter(is_neighbour).flat_map(|other| [other.id, own.id]) {
            let path = lock_path(&self.path_of(id));
            // A lease that has just ended has no file, and needs no mark.
            File::options().write(true).open(path).and_then(|lock| lock.set_len(1)).ok();
        }
        let fits = own.held().all(|slots| queue.fits(&own.claim, slots));
        Lease { file, fits, meter: None }
    }

    /// The processes of this user's runs that have been given a context on `device`.
    pub fn users(&self, device: &str) -> Result<Vec<Process>> {
        let Some(_lock) = self.lock()? else { return Ok(Vec::new()) };
        Ok(self.read()?.iter().filter(|it| it.holds(device)).filter_map(|it| it.user).collect())
    }

    /// How each device that is held or awaited stands.
    pub fn demand(&self) -> Result<HashMap<DeviceKey, Demand>> {
        let Some(_lock) = self.lock()? else { return Ok(HashMap::new()) };
        Ok(Queue { claims: &self.read()?, now: SystemTime::now() }.demand())
    }

    /// Who stands in the way of `claim`, in words.
    fn holders(&self, claim: &Claim) -> Result<Vec<String>> {
        let Some(_lock) = self.lock()? else {
            return Ok(vec!["a suspended run that has the ledger locked".to_owned()]);
        };
        let mut others = self.read()?;
        others.retain(|other| claim.choices.iter().flatten().any(|it| other.holds(&it.device)));
        let mut holders = Vec::from_iter(others.into_iter().map(|other| other.claim.holder));
        holders.sort();
        holders.dedup();
        Ok(holders)
    }

    /// Takes the ledger's lock, unless its holder keeps it for long, as a suspended one would.
    fn lock(&self) -> Result<Option<File>> {
        if !self.folder.is_dir() {
            // The runtime folder may have been wiped, and must be made private again.
            sys::create_private(&self.folder).context("create", &self.folder)?;
        }
        let (file, began) = (open_lock(&self.folder.join("lock"))?, Instant::now());
        while file.try_lock().is_err() {
            if began.elapsed() > SILENCE_LIMIT / 10 {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(Some(file))
    }

    /// The live claims. Call it with the lock held.
    fn read(&self) -> Result<Vec<QueuedClaim>> {
        let mut claims = Vec::new();
        for path in files_in(&self.folder, "json")? {
            let is_held = File::open(lock_path(&path)).is_ok_and(|file| file.try_lock().is_err());
            // A claim is given up without the ledger's lock, so it may be gone by now.
            let Ok(bytes) = fs::read(&path) else { continue };
            match serde_json::from_slice::<Versioned<QueuedClaim>>(&bytes) {
                Ok(Versioned { version: ..=VERSION, contents: queued }) => {
                    let id = path.file_stem().and_then(|stem| stem.to_str());
                    let id = id.and_then(|id| u64::from_str_radix(id, 16).ok()).unwrap_or(0);
                    let queued = QueuedClaim { id, ..queued };
                    match queued.is_live(is_held, |user| user.is_alive()) {
                        true => claims.push(queued),
                        false => remove(&path),
                    }
                }
                _ if !is_held => remove(&path),
                _ => {
                    return Err(Error::Input(
                        "another run has a lease from a later version of gpugate: upgrade this \
                         project's gpugate, or wait for that run to end"
                            .to_owned(),
                    ));
                }
            }
        }
        Ok(claims)
    }

    fn create(&self, queued: QueuedClaim) -> Result<ClaimFile> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let unique = (std::process::id(), queued.since, COUNT.fetch_add(1, Ordering::Relaxed));
        let queued = QueuedClaim { id: digest(unique), ..queued };
        let path = self.path_of(queued.id);
        Ok(ClaimFile { held: Lease::hold(&lock_path(&path))?, path, queued })
    }

    fn path_of(&self, id: u64) -> PathBuf {
        self.folder.join(format!("{id:x}.json"))
    }
}

fn lock_path(claim: &Path) -> PathBuf {
    claim.with_extension("alive")
}

fn remove(claim: &Path) {
    // A file that stays is no longer live, and so counts for nothing.
    fs::remove_file(claim).ok();
    fs::remove_file(lock_path(claim)).ok();
}

impl ClaimFile {
    fn write(&self) -> Result<()> {
        let versioned = Versioned { version: VERSION, contents: &self.queued };
        replace_file(&self.path, &serde_json::to_vec(&versioned).context("write", &self.path)?)
    }
}

impl Drop for ClaimFile {
    fn drop(&mut self) {
        if !self.queued.is_live(false, |user| user.is_alive()) {
            remove(&self.path);
        }
    }
}

impl Lease {
    /// The index of the choice that was granted.
    pub fn choice(&self) -> usize {
        self.file.queued.granted.expect("a lease has been granted")
    }

    /// Makes the lease last for as long as the process `pid` does, where the system can tell, and
    /// starts to measure that process's memory.
    pub(crate) fn give_to(&mut self, pid: u32) -> Result<()> {
        self.meter = Some(Meter::start(pid, self.file.queued.held().map(|it| &*it.device)));
        self.file.queued.user = Process::identify(pid);
        self.rewrite()
    }

    fn rewrite(&self) -> Result<()> {
        // If the folder has been wiped there is no claim left to change, and no reason to fail.
        if self.file.path.exists() { self.file.write() } else { Ok(()) }
    }

    /// Takes what its process holds now for what it keeps between tests, and tells other runs.
    pub(crate) fn note_resting_memory(&mut self) {
        let resting = self.meter.as_ref().and_then(Meter::settle);
        if let (Some(resting), ClaimKind::Shared { keeps }) =
            (resting, &mut self.file.queued.claim.kind)
            && std::mem::replace(keeps, resting) != resting
        {
            // The old figure only packs tests less well.
            self.rewrite().ok();
        }
    }

    /// What has been seen of its process's memory since the last call.
    pub(crate) fn take_memory_seen(&mut self) -> MemorySeen {
        let peak = self.meter.as_ref().and_then(Meter::take_peak);
        if peak > Some(0) {
            self.note_resting_memory();
        }
        let had_company = self.file.held.metadata().is_ok_and(|file| file.len() > 0);
        MemorySeen { peak, had_company }
    }

    /// What a worker gives to [`hold`](Self::hold).
    pub(crate) fn lock_path(&self) -> PathBuf {
        lock_path(&self.file.path)
    }

    /// Keeps a lease alive while the file is open. Runs in other containers see this lock, though
    /// they cannot see the process.
    pub fn hold(lock_path: &Path) -> Result<File> {
        let file = open_lock(lock_path)?;
        file.lock_shared().context("lock", lock_path).map(|()| file)
    }
}

/// Tells the user, now and then, who has the GPU that a test waits for.
pub(crate) struct LongWait {
    stopwatch: Stopwatch,
    next: Duration,
}

impl LongWait {
    const FIRST: Duration = Duration::from_secs(5);

    pub fn start() -> Self {
        Self { stopwatch: Stopwatch::start(), next: Self::FIRST }
    }

    pub fn mention(&mut self, ledger: &Ledger, claim: &Claim, console: &mut dyn Console) {
        // Many tests wait for the same thing, and one notice does for all.
        static LAST: Mutex<Option<Instant>> = Mutex::new(None);
        if self.stopwatch.read() < self.next {
            return;
        }
        let seconds = self.next.as_secs();
        self.next *= 3;
        let mut last = LAST.lock().expect("no holder panics");
        if last.is_none_or(|last| last.elapsed() >= Self::FIRST)
            && let Ok(holders) = ledger.holders(claim)
            && !holders.is_empty()
        {
            *last = Some(Instant::now());
            let holders = holders.join(", ");
            console.notice(&format!("waited {seconds} s so far for a GPU, held by {holders}"));
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::super::queue::{Claim, ClaimKind, Slots};
    use super::{Lease, Ledger, lock_path};

    fn claim(choices: &[&str], exclusive: bool) -> Claim {
        let slots = |device: char| Slots { device: device.into(), count: 2, memory: 0 };
        let choices = choices.iter().map(|set| set.chars().map(slots).collect()).collect();
        let kind = if exclusive { ClaimKind::Exclusive } else { ClaimKind::Shared { keeps: 0 } };
        Claim { holder: "a test".into(), choices, kind }
    }

    #[test]
    fn claims_spread_and_stop_at_the_bound() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::in_folder(folder.path());
        let take = || ledger.lease(&claim(&["a", "b"], false), || false).unwrap();
        let mut leases: Vec<_> = (0..4).map(|_| take().unwrap()).collect();
        assert_eq!(leases.iter().map(Lease::choice).collect::<Vec<_>>(), [0, 1, 0, 1]);
        assert!(take().is_none());
        leases.pop();
        assert_eq!(take().unwrap().choice(), 1);
    }

    #[test]
    fn a_lease_lasts_as_long_as_the_process_that_uses_it() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::in_folder(folder.path());
        let take = || ledger.lease(&claim(&["a"], true), || false).unwrap();
        let mut user = std::process::Command::new("sleep").arg("300").spawn().unwrap();
        take().unwrap().give_to(user.id()).unwrap();
        assert!(take().is_none());
        user.kill().unwrap();
        user.wait().unwrap();
        assert!(take().is_some());
    }

    #[test]
    fn a_lease_of_a_later_version_is_never_passed_over() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::in_folder(folder.path());
        let take = || ledger.lease(&claim(&["a"], false), || false);
        let lease = take().unwrap().unwrap();
        let later = lease.file.path.with_file_name("later.json");
        let text = std::fs::read_to_string(&lease.file.path).unwrap();
        std::fs::write(&later, text.replace("\"version\":1", "\"version\":2")).unwrap();
        let held = Lease::hold(&lock_path(&later)).unwrap();
        assert!(take().unwrap_err().to_string().contains("a later version of gpugate"));
        drop(held);
        assert!(take().unwrap().is_some());
    }
}
