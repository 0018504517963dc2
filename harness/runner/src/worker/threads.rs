//! Finds threads that a test left running.
//!
//! A thread that is parked for good, as those of an idle pool are, does no harm. One that runs,
//! sleeps or waits with a time limit will wake during some other test.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

const TASKS: &str = "/proc/self/task";
/// How long a thread may take to park or to go, once its work is done.
const GRACE: Duration = Duration::from_millis(10);

/// The threads that were there before any test.
pub(super) struct Threads {
    first: HashSet<OsString>,
    folder: Option<File>,
}

fn ids() -> impl Iterator<Item = OsString> {
    fs::read_dir(TASKS).into_iter().flatten().flatten().map(|entry| entry.file_name())
}

impl Threads {
    pub fn now() -> Self {
        Self { first: ids().collect(), folder: File::open(TASKS).ok() }
    }

    pub fn any_new_is_busy(&self) -> bool {
        let began = Instant::now();
        // The folder has a link for each thread, and two more: the usual case needs no listing.
        let links = || Some(self.folder.as_ref()?.metadata().ok()?.nlink());
        while links() != Some(self.first.len() as u64 + 2)
            && ids().any(|id| !self.first.contains(&id) && is_busy(&Path::new(TASKS).join(id)))
        {
            if began.elapsed() > GRACE {
                return true;
            }
            std::thread::yield_now();
        }
        false
    }
}

fn is_busy(thread: &Path) -> bool {
    // One that cannot be read has gone. The driver starts some of its own on first need.
    let is_foreign = fs::read(thread.join("comm")).is_ok_and(|name| !is_drivers(name.trim_ascii()));
    is_foreign && !fs::read_to_string(thread.join("syscall")).is_ok_and(|call| is_parked(&call))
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
