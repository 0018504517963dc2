//! What can be learnt of other processes. Linux tells through `/proc`; elsewhere the reads fail,
//! and the answers fall back on the parent process.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::platform;

/// A process, told from any later one that has its id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Process {
    pid: u32,
    started: u64,
}

struct Stat {
    is_zombie: bool,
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
    let is_zombie = fields.next()? == "Z";
    Some(Stat {
        is_zombie,
        parent: fields.next()?.parse().ok()?,
        started: fields.nth(17)?.parse().ok()?,
    })
}

fn name(pid: u32) -> Option<String> {
    Some(read(format!("/proc/{pid}/comm"))?.trim_end().to_owned())
}

impl Process {
    fn new(pid: u32) -> Self {
        Self { pid, started: stat(pid).map_or(0, |stat| stat.started) }
    }

    /// This process.
    pub fn current() -> Self {
        Self::new(std::process::id())
    }

    /// The nearest ancestor that did not itself inherit this variable, and so handed it down.
    pub fn that_set(name: &str, value: &str) -> Self {
        let entry = format!("{name}={value}\0");
        let inherited =
            |pid| read(format!("/proc/{pid}/environ")).is_some_and(|all| all.contains(&entry));
        let mut pid = platform::parent_id();
        while inherited(pid)
            && let Some(stat) = stat(pid).filter(|stat| stat.parent != 0)
        {
            pid = stat.parent;
        }
        Self::new(pid)
    }

    /// This process's parent, if it runs the program of this name.
    pub fn parent_if_named(program: &str) -> Option<Self> {
        let parent = platform::parent_id();
        (name(parent)? == program).then(|| Self::new(parent))
    }

    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Option<Self> {
        let (pid, started) = text.split_once('-')?;
        Some(Self { pid: pid.parse().ok()?, started: started.parse().ok()? })
    }

    /// Whether it still runs, or nothing says that it does not.
    pub fn is_alive(self) -> bool {
        match stat(self.pid) {
            Some(stat) => !stat.is_zombie && stat.started == self.started,
            None => platform::may_exist(self.pid),
        }
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.pid, self.started)
    }
}

/// What tells this boot from others, where the system says.
pub fn boot_id() -> Option<String> {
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
    if platform::is_debugged() {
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
