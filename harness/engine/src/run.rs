//! What a run is, and the private folder that its processes share.

use std::fs::{self, File};
use std::hash::Hash;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Result};
use crate::files::{digest, lock, replace_file};
use crate::sys::{self, Process};
use crate::variable;

/// This user's folder for leases, sockets and plans. `TMPDIR` has no say in it: runs that
/// differ in that must still see each other's leases, and a socket's path must be short.
pub fn runtime_folder() -> Result<PathBuf> {
    let chosen = variable::read(variable::RUNTIME_DIR, |text| {
        let path = PathBuf::from_str(text).ok().filter(|path| path.is_absolute());
        path.ok_or("expected an absolute path")
    })?;
    sys::private_folder(chosen)
}

/// One invocation of nextest, `cargo test` or `gpugate run`.
#[derive(Debug, Clone)]
pub struct RunId {
    /// Its id, which is safe in a file name.
    pub id: String,
    /// The process whose end is the run's end, if the run spans several processes that share a
    /// probe and plans.
    pub owner: Option<Process>,
}

impl RunId {
    /// A new id.
    pub(crate) fn unique() -> Self {
        let now = SystemTime::now();
        let stamp = humantime::format_rfc3339_seconds(now).to_string().replace(':', "");
        let salt = digest((now, std::process::id())) as u32;
        Self { id: format!("{stamp}-{salt:08x}"), owner: None }
    }

    /// A new run that ends with this process.
    pub fn owned_here() -> Self {
        Self { owner: Some(Process::current()), ..Self::unique() }
    }

    /// The variables that make a child process part of this run.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, String)> {
        let owner = self.owner.map(|owner| (variable::OWNER, owner.to_string()));
        [(variable::RUN, self.id.clone())].into_iter().chain(owner)
    }

    /// The run that this process is part of.
    pub fn current() -> Self {
        for name in [variable::RUN, "NEXTEST_RUN_ID"] {
            if let Ok(value) = std::env::var(name) {
                let named = std::env::var(variable::OWNER).ok().filter(|_| name == variable::RUN);
                let named = named.as_deref().and_then(Process::parse);
                let owner = Some(named.unwrap_or_else(|| Process::that_set(name, &value)));
                let id = value.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
                return Self { id, owner };
            }
        }
        // The binaries of one `cargo test` share nothing but their record file.
        let cargo = Process::parent_if_named("cargo").map(|cargo| digest((cargo, sys::boot_id())));
        cargo.map_or_else(Self::unique, |id| Self { id: format!("cargo-{id:016x}"), owner: None })
    }
}

/// The folder in which a run's processes share its probe, its plans and its socket.
#[derive(Debug, Clone)]
pub struct RunFolder {
    /// The folder.
    pub path: PathBuf,
    /// The process whose end is the run's end.
    pub owner: Process,
}

impl RunFolder {
    /// The folder of `run`, if it has an owner. It is made when something is first locked in it.
    pub fn of(run: &RunId) -> Result<Option<Self>> {
        let Some(owner) = run.owner else { return Ok(None) };
        let name = format!("run-{:x}-{owner}", digest((&run.id, env!("CARGO_PKG_VERSION"))));
        Ok(Some(Self { path: runtime_folder()?.join(name), owner }))
    }

    /// The run folder at `path`.
    pub(crate) fn at(path: PathBuf) -> Option<Self> {
        let (_, owner) = path.file_name()?.to_str()?.strip_prefix("run-")?.split_once('-')?;
        Some(Self { owner: Process::parse(owner)?, path })
    }

    /// Holds the lock of this name, so that one process does what all of them need.
    pub(crate) fn lock(&self, name: &str) -> Result<File> {
        if fs::create_dir(&self.path).is_ok() {
            self.remove_stale_neighbours();
        }
        lock(&self.path.join(name).with_added_extension("lock"))
    }

    /// Has `update` make or extend the run's one value for `key`, while other processes wait.
    /// Without a folder, nothing is shared.
    pub fn share<T: Serialize + DeserializeOwned>(
        folder: Option<&Self>,
        key: impl Hash,
        update: impl FnOnce(Option<T>) -> Result<T>,
    ) -> Result<T> {
        let Some(folder) = folder else { return update(None) };
        let name = format!("shared-{:x}", digest(key));
        let (_lock, path) = (folder.lock(&name)?, folder.path.join(&name));
        let before = fs::read(&path).ok();
        let known = before.as_deref().map(serde_json::from_slice).transpose();
        let value = update(known.context("read", &path)?)?;
        let after = serde_json::to_vec(&value).context("write", &path)?;
        if before.as_ref() != Some(&after) {
            replace_file(&path, &after)?;
        }
        Ok(value)
    }

    /// Where the run's keeper listens.
    #[cfg(unix)]
    pub(crate) fn socket(&self) -> PathBuf {
        self.path.join("socket")
    }

    /// Removes the folder.
    pub fn remove(&self) {
        // What stays is swept by a later run.
        fs::remove_dir_all(&self.path).ok();
    }

    fn remove_stale_neighbours(&self) {
        let neighbours = self.path.parent().and_then(|parent| parent.read_dir().ok());
        for entry in neighbours.into_iter().flatten().flatten() {
            let age =
                entry.metadata().and_then(|m| m.modified()).ok().and_then(|t| t.elapsed().ok());
            let is_older = |hours| age.is_some_and(|age| age > Duration::from_hours(hours));
            // An owner in another container looks dead from here, so age counts too.
            let stale = |run: &Self| is_older(24 * 7) || is_older(1) && !run.owner.is_alive();
            if let Some(run) = Self::at(entry.path()).filter(stale) {
                run.remove();
            }
        }
    }
}
