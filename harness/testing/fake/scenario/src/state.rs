//! What the processes on one fake machine share. A context is a file that its process keeps locked,
//! so it ends when the process does, however that happens.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Fault;

/// Something that a process asked of the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventKind {
    /// The first `cuInit` in a process.
    Init,
    /// A primary context came to life.
    ContextCreate,
    /// A primary context was released or reset. A process that dies logs nothing.
    ContextRelease,
}

/// A line in the machine's log.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// In which process.
    pub pid: u32,
    /// For a context, its device's place in CUDA's order with no mask.
    pub device: Option<usize>,
    /// When.
    pub time: SystemTime,
}

/// Something that has befallen a device since the machine was set up.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Incident {
    /// From now on, every CUDA call on it does this.
    Broken(Fault),
    /// It reported this Xid error.
    Xid(u64),
    /// Under MPS, a fault with this code reached these processes.
    SharedFault(i32, Vec<u32>),
}

/// A context that a live process holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveContext {
    /// The process.
    pub pid: u32,
    /// The device's place in CUDA's order with no mask.
    pub device: usize,
    /// The device memory that it takes.
    pub bytes: u64,
}

/// The shared state of the machine whose scenario file is given.
#[derive(Clone, Debug)]
pub struct State(PathBuf);

impl State {
    /// The state that lies beside `scenario_file`.
    pub fn beside(scenario_file: &Path) -> Self {
        Self(scenario_file.with_file_name("state"))
    }

    /// Makes the state of a machine on which nothing has run.
    pub fn create(&self) -> io::Result<()> {
        fs::create_dir_all(self.0.join("contexts"))?;
        ["events", "incidents"].iter().try_for_each(|log| fs::write(self.0.join(log), ""))
    }

    /// Logs an event of this process.
    pub fn log(&self, kind: EventKind, device: Option<usize>) -> io::Result<()> {
        let event = Event { kind, pid: std::process::id(), device, time: SystemTime::now() };
        self.append("events", &event)
    }

    /// Every event so far, oldest first.
    pub fn events(&self) -> io::Result<Vec<Event>> {
        self.read("events")
    }

    /// Has something befall the device at this place in CUDA's order with no mask.
    pub fn add_incident(&self, device: usize, incident: Incident) -> io::Result<()> {
        self.append("incidents", &(device, incident))
    }

    /// What has befallen that device, oldest first.
    pub fn incidents(&self, device: usize) -> io::Result<Vec<Incident>> {
        let all: Vec<(usize, Incident)> = self.read("incidents")?;
        Ok(all.into_iter().filter(|(at, _)| *at == device).map(|(_, incident)| incident).collect())
    }

    fn append(&self, log: &str, item: &impl Serialize) -> io::Result<()> {
        let line = serde_json::to_string(item)? + "\n";
        File::options().append(true).open(self.0.join(log))?.write_all(line.as_bytes())
    }

    fn read<T: DeserializeOwned>(&self, log: &str) -> io::Result<Vec<T>> {
        let text = fs::read_to_string(self.0.join(log))?;
        let whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| Ok(serde_json::from_str(line)?)).collect()
    }

    /// Keeps other processes from creating a context until the file is dropped.
    pub fn lock_driver(&self) -> io::Result<File> {
        let file = File::create(self.0.join("lock"))?;
        file.lock()?;
        Ok(file)
    }

    /// Registers a context, which lives until the file is dropped. The file's length is the
    /// context's memory in MiB, since a length changes atomically.
    pub fn hold_context(&self, device: usize) -> io::Result<File> {
        let file = File::create(self.0.join(format!("contexts/{device}-{}", std::process::id())))?;
        file.lock()?;
        Ok(file)
    }

    /// The contexts that exist now.
    pub fn live_contexts(&self) -> io::Result<Vec<LiveContext>> {
        let mut live = Vec::new();
        for entry in fs::read_dir(self.0.join("contexts"))? {
            let entry = entry?;
            let file = File::open(entry.path())?;
            if file.try_lock_shared().is_err() {
                let name = entry.file_name().to_string_lossy().into_owned();
                let (device, pid) = name.split_once('-').ok_or(io::ErrorKind::InvalidData)?;
                live.push(LiveContext {
                    pid: pid.parse().map_err(io::Error::other)?,
                    device: device.parse().map_err(io::Error::other)?,
                    bytes: file.metadata()?.len() << 20,
                });
            }
        }
        Ok(live)
    }
}
