//! Finds threads that a test left running.
//!
//! A thread that is parked for good, as those of an idle pool are, does no harm. One that runs,
//! sleeps or waits with a time limit will wake during some other test.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

const TASKS: &str = "/proc/self/task";
/// How long a thread may take to park or to go, once its work is done.
const GRACE: Duration = Duration::from_millis(10);
/// Linux keeps this many bytes of a thread's name.
const NAME_LENGTH: usize = 15;

pub(super) struct Threads {
    /// Those that were there before any test.
    first: HashSet<OsString>,
    /// Those that have been found busy since, with their names if they have any.
    busy: HashMap<OsString, Option<String>>,
    /// All that the last look found.
    listed: HashSet<OsString>,
    folder: Option<File>,
}

fn ids() -> HashSet<OsString> {
    fs::read_dir(TASKS).into_iter().flatten().flatten().map(|entry| entry.file_name()).collect()
}

impl Threads {
    pub fn now() -> Self {
        Self { first: ids(), busy: HashMap::new(), listed: ids(), folder: File::open(TASKS).ok() }
    }

    /// The names of the busy threads that tests have started, now that `test` has ended.
    pub fn busy(&mut self, test: &str) -> impl Iterator<Item = Option<String>> + use<'_> {
        let began = Instant::now();
        while !self.has_only_its_first() {
            let mut ids = ids();
            // A listing can stop short at a thread that is ending, and a thread that is starting may
            // wait for a lock as if it were parked. So only two looks that agree show that all is calm.
            let is_steady = std::mem::replace(&mut self.listed, ids.clone()) == ids
                && self.count().is_none_or(|count| count <= ids.len());
            self.busy.retain(|id, _| ids.remove(id));
            let new = ids.into_iter().filter(|id| !self.first.contains(id));
            let new = Vec::from_iter(new.filter_map(|id| Some((name_if_busy(&id)?, id))));
            if new.is_empty() && is_steady || began.elapsed() > GRACE {
                // A thread that was given no name has that of the thread that started it.
                let inherited = &test.as_bytes()[..test.len().min(NAME_LENGTH)];
                let own = |name: Vec<u8>| {
                    (name != inherited).then(|| String::from_utf8_lossy(&name).into())
                };
                self.busy.extend(new.into_iter().map(|(name, id)| (id, own(name))));
                break;
            }
            std::thread::yield_now();
        }
        self.busy.values().cloned()
    }

    /// The usual case needs no listing.
    fn has_only_its_first(&self) -> bool {
        self.busy.is_empty() && self.count() == Some(self.first.len())
    }

    /// How many threads there are. The folder has a link for each, and two more.
    fn count(&self) -> Option<usize> {
        (self.folder.as_ref()?.metadata().ok()?.nlink() as usize).checked_sub(2)
    }
}

fn name_if_busy(id: &OsString) -> Option<Vec<u8>> {
    let thread = Path::new(TASKS).join(id);
    // One that cannot be read has gone. The driver starts some of its own on first need.
    let name = fs::read(thread.join("comm")).ok()?.trim_ascii_end().to_vec();
    let is_harmless = is_drivers(&name)
        || fs::read_to_string(thread.join("syscall")).is_ok_and(|call| is_parked(&call));
    (!is_harmless).then_some(name)
}

/// The driver's are named like `cuda-EvtHandlr` and `cuda00001400006`. An unnamed thread inherits
/// the name of its test, which may well start with `cuda` too.
fn is_drivers(name: &[u8]) -> bool {
    name.strip_prefix(b"cuda").is_some_and(|rest| {
        rest.starts_with(b"-") || rest.len() >= 8 && rest.iter().all(u8::is_ascii_hexdigit)
    })
}

/// `call` is the number of the system call that the thread is in, and then its arguments.
fn is_parked(call: &str) -> bool {
    #[cfg(target_arch = "x86_64")]
    const EPOLL: [libc::c_long; 2] = [libc::SYS_epoll_wait, libc::SYS_epoll_pwait];
    #[cfg(not(target_arch = "x86_64"))]
    const EPOLL: [libc::c_long; 1] = [libc::SYS_epoll_pwait];

    let mut words = call.split(' ');
    match (words.next().and_then(|number| number.parse().ok()), words.nth(3)) {
        (Some(libc::SYS_futex), Some(limit)) => limit == "0x0",
        (Some(number), Some(limit)) => EPOLL.contains(&number) && limit.ends_with("ffffffff"),
        _ => false,
    }
}
