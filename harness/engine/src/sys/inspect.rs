//! What can be learnt of other processes. Linux tells through `/proc`; elsewhere the reads fail,
//! and the answers fall back on the parent process.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::basics;

/// A process, told from any later one that has its id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Process {
    pub(crate) pid: u32,
    started: u64,
}

struct Stat {
    /// `T` if it is suspended, and `Z` if its first thread has ended.
    state: char,
    threads: u32,
    parent: u32,
    started: u64,
}

/// A file of `/proc`. These claim to be empty, so `fs::read` would take many small bites of one.
fn read(path: impl AsRef<Path>) -> Option<String> {
    let mut bytes = Vec::with_capacity(8 << 10);
    File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn stat(pid: u32) -> Option<Stat> {
    let text = read(format!("/proc/{pid}/stat"))?;
    // The name before the last parenthesis may hold anything.
    let mut fields = text.rsplit_once(") ")?.1.split(' ');
    Some(Stat {
        state: fields.next()?.chars().next()?,
        parent: fields.next()?.parse().ok()?,
        threads: fields.nth(15)?.parse().ok()?,
        started: fields.nth(1)?.parse().ok()?,
    })
}

/// The name of the program that the process runs.
pub(crate) fn name(pid: u32) -> Option<String> {
    Some(read(format!("/proc/{pid}/comm"))?.trim_end().to_owned())
}

/// `pid`, and then the ids of its ancestors as far as the system tells.
pub(crate) fn lineage(pid: u32) -> Vec<u32> {
    let parent = |pid: &u32| stat(*pid).map(|stat| stat.parent).filter(|parent| *parent != 0);
    std::iter::successors(Some(pid), parent).collect()
}

impl Process {
    fn new(pid: u32) -> Self {
        Self { pid, started: stat(pid).map_or(0, |stat| stat.started) }
    }

    /// The process that has this id now, where the system can tell it from a later one.
    pub(crate) fn identify(pid: u32) -> Option<Self> {
        stat(pid).map(|stat| Self { pid, started: stat.started })
    }

    /// This process.
    pub(crate) fn current() -> Self {
        Self::new(std::process::id())
    }

    /// The nearest ancestor that did not itself inherit this variable, and so handed it down.
    pub fn that_set(name: &str, value: &str) -> Self {
        let entry = format!("{name}={value}\0");
        let inherited =
            |pid| read(format!("/proc/{pid}/environ")).is_some_and(|all| all.contains(&entry));
        let mut pid = basics::parent_id();
        while inherited(pid)
            && let Some(stat) = stat(pid).filter(|stat| stat.parent != 0)
        {
            pid = stat.parent;
        }
        Self::new(pid)
    }

    /// This process's parent, if it runs the program of this name.
    pub(crate) fn parent_if_named(program: &str) -> Option<Self> {
        let parent = basics::parent_id();
        (name(parent)? == program).then(|| Self::new(parent))
    }

    /// Reads what `Display` wrote.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (pid, started) = text.split_once('-')?;
        Some(Self { pid: pid.parse().ok()?, started: started.parse().ok()? })
    }

    /// Whether it still runs, or nothing says that it does not.
    pub(crate) fn is_alive(self) -> bool {
        match stat(self.pid) {
            // One thread may still be stuck in the driver when all the others have gone.
            Some(stat) => stat.started == self.started && (stat.state != 'Z' || stat.threads > 1),
            None => basics::may_exist(self.pid),
        }
    }

    /// The words that it was started with, and the folder that it is in, if the system tells.
    pub fn command_line(self) -> Option<(Vec<String>, PathBuf)> {
        let words = read(format!("/proc/{}/cmdline", self.pid))?;
        let folder = std::fs::read_link(format!("/proc/{}/cwd", self.pid)).ok()?;
        Some((words.split_terminator('\0').map(str::to_owned).collect(), folder))
    }

    /// Its standard error, opened for writing, if the system allows that.
    pub(crate) fn stderr(self) -> Option<File> {
        // A copy of the descriptor shares a file's position, but takes the right to trace.
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
            let process = pidfd_open(Pid::from_raw(self.pid as i32)?, PidfdFlags::empty());
            if let Ok(copy) = process.and_then(|it| pidfd_getfd(it, 2, PidfdGetfdFlags::empty())) {
                return Some(copy.into());
            }
        }
        File::options().append(true).open(format!("/proc/{}/fd/2", self.pid)).ok()
    }
}

/// Whether a signal has suspended this process, as Ctrl-Z does.
#[cfg(unix)]
pub(crate) fn is_suspended(pid: u32) -> bool {
    stat(pid).is_some_and(|stat| stat.state == 'T')
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.pid, self.started)
    }
}

/// What tells this boot from others, where the system says.
pub(crate) fn boot_id() -> Option<String> {
    read("/proc/sys/kernel/random/boot_id")
}

/// A program that traces this process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tracer {
    /// One that stops at breakpoints, and follows no child.
    Debugger,
    /// Another, such as strace.
    Other,
}

/// The program that traces this process, if one is known to.
pub fn tracer() -> Option<Tracer> {
    if basics::is_debugged() {
        return Some(Tracer::Debugger);
    }
    let status = read("/proc/self/status")?;
    let pid = status.split_once("TracerPid:")?.1.split_whitespace().next()?.parse().ok();
    let name = name(pid.filter(|pid| *pid != 0)?).unwrap_or_default();
    let is_debugger = name == "rr" || ["gdb", "lldb", "dbg"].iter().any(|part| name.contains(part));
    Some(if is_debugger { Tracer::Debugger } else { Tracer::Other })
}

/// The processes below `pid`, where the system tells.
#[cfg(unix)]
pub(super) fn descendants(pid: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|thread| read(thread.path().join("children")));
    let children: Vec<u32> =
        lists.collect::<String>().split_whitespace().filter_map(|id| id.parse().ok()).collect();
    children.iter().flat_map(|&child| descendants(child)).chain(children.clone()).collect()
}
