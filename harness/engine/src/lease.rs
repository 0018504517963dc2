//! GPU leases, across all of a user's runs.
//!
//! Each claim is a file in a shared folder, beside a second file on which its holders keep a shared
//! lock. When the last of them dies, however it dies, the next reader clears the claim away.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::run::lock;
use crate::{Context, Result, Workspace, digest, replace_file};

/// How long a claim waits for a slot before busy workers, too, must make room for it.
const PATIENCE: Duration = Duration::from_secs(1);

/// A device, and how many processes may hold a context on it at once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slots {
    /// The device's UUID, which no mask renumbers.
    pub device: String,
    /// The bound.
    pub count: usize,
}

/// What a process wants.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    /// Who wants it, for those who wait.
    pub holder: String,
    /// The sets of devices that would do. One of them is granted, whole.
    pub choices: Vec<Vec<Slots>>,
    /// Whether no one else may have those devices meanwhile.
    pub exclusive: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct Entry {
    claim: Claim,
    /// Its place in the queue.
    number: u64,
    since: SystemTime,
    /// The choice that it holds, once it does.
    granted: Option<usize>,
}

impl Entry {
    fn held(&self) -> impl Iterator<Item = &str> {
        let granted = self.granted.iter().flat_map(|&at| &self.claim.choices[at]);
        granted.map(|slots| slots.device.as_str())
    }

    fn holds(&self, device: &str) -> bool {
        self.held().any(|held| held == device)
    }

    /// The earlier claims that wait for `device`.
    fn ahead<'a>(
        &self,
        all: &'a [Self],
        device: &'a str,
    ) -> impl Iterator<Item = &'a Self> + use<'a> {
        let number = self.number;
        all.iter()
            .filter(move |other| other.number < number && other.awaited().any(|d| d == device))
    }

    fn awaited(&self) -> impl Iterator<Item = &str> {
        let choices = self.claim.choices.iter().filter(|_| self.granted.is_none());
        choices.flatten().map(|slots| slots.device.as_str())
    }

    /// The least loaded choice that is free, and that no earlier claim waits for.
    fn best_choice(&self, all: &[Self]) -> Option<usize> {
        let load = |slots: &Slots| {
            let is_awaited = self.ahead(all, &slots.device).next().is_some();
            let holders: Vec<&Self> = all.iter().filter(|e| e.holds(&slots.device)).collect();
            let room = if self.claim.exclusive { 1 } else { slots.count };
            let is_free = holders.len() < room && holders.iter().all(|e| !e.claim.exclusive);
            (is_free && !is_awaited).then_some(holders.len())
        };
        let loads =
            self.claim.choices.iter().map(|set| set.iter().map(load).sum::<Option<usize>>());
        loads.enumerate().filter_map(|(index, load)| Some((load?, index))).min().map(|best| best.1)
    }
}

/// How much others want a device.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pressure {
    /// No one waits for it.
    #[default]
    None,
    /// An idle holder should leave.
    Slot,
    /// Every holder should leave as soon as it can.
    All,
}

/// How a device stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Demand {
    /// How many leases there are on it.
    pub holders: usize,
    /// How much others want it.
    pub pressure: Pressure,
}

/// The claims of all of a user's runs.
#[derive(Debug, Clone)]
pub struct Ledger {
    folder: PathBuf,
}

/// A place in the queue, given up when dropped.
#[derive(Debug)]
pub struct Ticket {
    ledger: Ledger,
    path: PathBuf,
    entry: Box<Entry>,
    ahead: usize,
    _alive: File,
}

/// A granted claim, given up when dropped.
#[derive(Debug)]
pub struct Lease {
    /// The index of the choice that was granted.
    pub choice: usize,
    ticket: Ticket,
}

impl Lease {
    /// What another process gives to [`hold`](Self::hold).
    pub fn token(&self) -> PathBuf {
        lock_path(&self.ticket.path)
    }

    /// Keeps a lease alive while the file is open, should its first holder end without giving it up.
    pub fn hold(token: &Path) -> Result<File> {
        let file = File::options().create(true).append(true).read(true).open(token);
        file.and_then(|file| file.lock_shared().map(|()| file)).context("lock", token)
    }
}

fn lock_path(entry: &Path) -> PathBuf {
    entry.with_extension("alive")
}

impl Ledger {
    /// The ledger in this runtime folder.
    pub fn open(runtime_folder: &Path) -> Result<Self> {
        let folder = runtime_folder.join("leases");
        fs::create_dir_all(&folder).context("create", &folder)?;
        Ok(Self { folder })
    }

    /// Joins the queue, and is granted the claim in the same step if it can be had.
    pub fn claim(&self, claim: Claim) -> Result<Result<Lease, Ticket>> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (_lock, entries) = self.read()?;
        let since = SystemTime::now();
        let name = digest((std::process::id(), since, COUNT.fetch_add(1, Ordering::Relaxed)));
        let path = self.folder.join(format!("{name:x}.json"));
        let number = entries.iter().map(|entry| entry.number + 1).max().unwrap_or(0);
        let entry = Box::new(Entry { claim, number, since, granted: None });
        let ticket = Ticket {
            ledger: self.clone(),
            ahead: 0,
            _alive: Lease::hold(&lock_path(&path))?,
            path,
            entry,
        };
        let claimed = ticket.settle(&entries)?;
        if let Err(ticket) = &claimed {
            ticket.write()?;
        }
        Ok(claimed)
    }

    /// Whether a claim would be granted now, without joining the queue for it.
    pub fn has_room(&self, claim: Claim) -> Result<bool> {
        let entry = Entry { claim, number: u64::MAX, since: SystemTime::now(), granted: None };
        Ok(entry.best_choice(&self.read()?.1).is_some())
    }

    /// How each device that is held or awaited stands.
    pub fn demand(&self) -> Result<HashMap<String, Demand>> {
        let (_, entries) = self.read()?;
        let mut demand: HashMap<String, Demand> = HashMap::new();
        for entry in &entries {
            entry
                .held()
                .for_each(|device| demand.entry(device.to_owned()).or_default().holders += 1);
            if entry.granted.is_some() || entry.best_choice(&entries).is_some() {
                continue;
            }
            let is_urgent =
                entry.claim.exclusive || entry.since.elapsed().is_ok_and(|t| t > PATIENCE);
            for device in entry.awaited() {
                let is_taken = entries.iter().any(|e| e.claim.exclusive && e.holds(device));
                let level = if is_urgent || is_taken { Pressure::All } else { Pressure::Slot };
                let known = demand.entry(device.to_owned()).or_default();
                known.pressure = known.pressure.max(level);
            }
        }
        Ok(demand)
    }

    /// Locks the ledger and reads the claims that are alive.
    fn read(&self) -> Result<(File, Vec<Entry>)> {
        let guard = lock(&self.folder.join("lock"))?;
        let mut entries = Vec::new();
        for path in Workspace::files_in(&self.folder, "json")? {
            if File::open(lock_path(&path)).is_ok_and(|alive| alive.try_lock().is_err()) {
                // A holder gives a claim up without the ledger's lock, so it may be gone by now.
                if let Ok(bytes) = fs::read(&path) {
                    entries.push(serde_json::from_slice(&bytes).context("read", &path)?);
                }
            } else {
                remove(&path);
            }
        }
        Ok((guard, entries))
    }
}

fn remove(entry: &Path) {
    // Whatever stays is unlocked, and so counts for nothing.
    fs::remove_file(entry).ok();
    fs::remove_file(lock_path(entry)).ok();
}

impl Ticket {
    /// The lease, if its turn has come.
    pub fn poll(self) -> Result<Result<Lease, Self>> {
        let (_lock, entries) = self.ledger.read()?;
        self.settle(&entries)
    }

    /// How many claims were ahead of it at the last look, for the device with the fewest.
    pub fn ahead(&self) -> usize {
        self.ahead
    }

    /// Those who hold the devices that it waits for.
    pub fn blockers(&self) -> Result<Vec<String>> {
        let (_, mut entries) = self.ledger.read()?;
        entries.retain(|other| self.entry.awaited().any(|device| other.holds(device)));
        Ok(entries.into_iter().map(|entry| entry.claim.holder).collect())
    }

    fn settle(mut self, entries: &[Entry]) -> Result<Result<Lease, Self>> {
        let Some(choice) = self.entry.best_choice(entries) else {
            let queues =
                self.entry.awaited().map(|device| self.entry.ahead(entries, device).count());
            self.ahead = queues.min().unwrap_or(0);
            return Ok(Err(self));
        };
        self.entry.granted = Some(choice);
        self.write()?;
        Ok(Ok(Lease { choice, ticket: self }))
    }

    fn write(&self) -> Result<()> {
        replace_file(&self.path, &serde_json::to_vec(&self.entry).context("write", &self.path)?)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::{Claim, Demand, Ledger, Pressure, Slots};

    fn claim(holder: &str, choices: &[&str], exclusive: bool) -> Claim {
        let slots = |device: char| Slots { device: device.into(), count: 2 };
        let choices = choices.iter().map(|set| set.chars().map(slots).collect()).collect();
        Claim { holder: holder.into(), choices, exclusive }
    }

    #[test]
    fn claims_spread_and_stop_at_the_bound() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(folder.path()).unwrap();
        let take = || ledger.claim(claim("any", &["a", "b"], false)).unwrap();
        let mut leases: Vec<_> = (0..4).map(|_| take().unwrap()).collect();
        assert_eq!(leases.iter().map(|lease| lease.choice).collect::<Vec<_>>(), [0, 1, 0, 1]);
        let fifth = take().unwrap_err();
        leases.pop();
        assert_eq!(fifth.poll().unwrap().unwrap().choice, 1);
    }

    #[test]
    fn no_one_overtakes_a_waiting_claim() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(folder.path()).unwrap();
        let first = ledger.claim(claim("first", &["a"], false)).unwrap().unwrap();
        let alone = ledger.claim(claim("alone", &["ab"], true)).unwrap().unwrap_err();
        let late = ledger.claim(claim("late", &["b"], false)).unwrap().unwrap_err();
        assert_eq!(alone.blockers().unwrap(), ["first"]);
        assert_eq!((alone.ahead(), late.ahead()), (0, 1));
        assert_eq!(ledger.demand().unwrap()["a"], Demand { holders: 1, pressure: Pressure::All });
        assert!(ledger.has_room(claim("elsewhere", &["c"], true)).unwrap());

        drop(first);
        let late = late.poll().unwrap().unwrap_err();
        let alone = alone.poll().unwrap().unwrap();
        let late = late.poll().unwrap().unwrap_err();
        drop(alone);
        assert!(late.poll().unwrap().is_ok());
    }
}
