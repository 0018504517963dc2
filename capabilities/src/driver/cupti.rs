//! Counts the work that this process gives to a GPU, through CUPTI's callbacks on the driver API.
//! The layouts follow `cupti_callbacks.h` and `generated_cuda_meta.h`.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock};

use super::library::output;
use super::toolkit;

/// `CUPTI_CB_DOMAIN_DRIVER_API`.
const DRIVER_API: c_int = 1;
/// `CUPTI_API_EXIT`.
const ON_EXIT: c_int = 1;
/// `CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED`.
const TAKEN: i32 = 39;
/// Well above the number of driver calls, which is 807 in CUDA 13.0.
const MOST_CALLS: u32 = 2_000;

type Callback = unsafe extern "system" fn(*mut c_void, c_int, u32, *const CallbackData);

entry_points!(Calls {
    fn cuptiSubscribe(subscriber: *mut usize, callback: Callback, data: *mut c_void);
    fn cuptiEnableCallback(enable: u32, subscriber: usize, domain: c_int, call: u32);
    fn cuptiGetCallbackName(domain: c_int, call: u32, name: *mut usize);
});

/// The start of a `CUpti_CallbackData`.
#[repr(C)]
struct CallbackData {
    site: c_int,
    function_name: *const c_char,
    /// The call's arguments. Each that is read here is as wide as a pointer.
    arguments: *const usize,
    result: *const c_int,
}

/// What a driver call does.
#[derive(Clone, Copy)]
enum Effect {
    Launch,
    Copy,
    /// Its arguments start with where it writes the address, and the size.
    Allocate,
    /// Its arguments start with where it writes the address and the pitch, the width and the height.
    AllocatePitched,
    /// Its first argument is the address.
    Free,
}

impl Effect {
    fn of(call: &str) -> Option<Self> {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| call.starts_with(prefix));
        Some(match call.trim_end_matches("_ptsz") {
            "cuMemAlloc_v2"
            | "cuMemAllocManaged"
            | "cuMemAllocAsync"
            | "cuMemAllocFromPoolAsync"
            | "cuMemCreate" => Self::Allocate,
            "cuMemAllocPitch_v2" => Self::AllocatePitched,
            "cuMemFree_v2" | "cuMemFreeAsync" | "cuMemRelease" => Self::Free,
            _ if starts(&["cuLaunchHostFunc"]) => return None,
            _ if starts(&["cuLaunch", "cuGraphLaunch"]) => Self::Launch,
            _ if starts(&["cuMemcpy", "cuMemset"]) => Self::Copy,
            _ => return None,
        })
    }
}

/// Device memory that has been allocated and not freed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Allocation {
    /// The driver call that made it.
    pub call: &'static str,
    /// Its size.
    pub bytes: u64,
    /// How many allocations this process had made before it.
    pub number: u64,
}

/// What a process has given a GPU to do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DeviceWork {
    /// Kernels and graphs that were launched.
    pub launches: u64,
    /// Copies and fills.
    pub copies: u64,
    /// The most that was allocated at once, over what was allocated at the start.
    pub peak_bytes: u64,
}

#[derive(Default)]
struct Tally {
    work: DeviceWork,
    /// By address or handle.
    live: BTreeMap<usize, Allocation>,
    allocations: u64,
    held: u64,
    held_at_start: u64,
}

/// For each call's number, its name and what it does.
static EFFECTS: OnceLock<BTreeMap<u32, (&'static str, Effect)>> = OnceLock::new();

fn tally() -> MutexGuard<'static, Tally> {
    static TALLY: OnceLock<Mutex<Tally>> = OnceLock::new();
    TALLY.get_or_init(Mutex::default).lock().expect("no holder panics")
}

/// Proof that this process's driver calls, on every thread, are being counted.
#[derive(Debug, Clone, Copy)]
pub struct WorkCounter(());

impl WorkCounter {
    /// Starts counting, or says why that cannot be done. CUPTI is looked for on the library path
    /// and then in `folders`.
    pub fn start(folders: &[PathBuf]) -> Result<Self, String> {
        static STARTED: OnceLock<Result<WorkCounter, String>> = OnceLock::new();
        STARTED.get_or_init(|| subscribe(folders)).clone()
    }

    /// The work since the last call.
    pub fn take_work(self) -> DeviceWork {
        let mut tally = tally();
        tally.held_at_start = tally.held;
        std::mem::take(&mut tally.work)
    }

    /// How many allocations have been made so far.
    pub fn allocation_count(self) -> u64 {
        tally().allocations
    }

    /// The allocations that are still there, oldest first.
    pub fn live_allocations(self) -> Vec<Allocation> {
        let mut live = Vec::from_iter(tally().live.values().copied());
        live.sort_by_key(|allocation| allocation.number);
        live
    }
}

fn subscribe(folders: &[PathBuf]) -> Result<WorkCounter, String> {
    let library = toolkit::open("cupti", folders).ok_or(
        "CUPTI was not found. It comes with the CUDA toolkit: put its folder on the library path",
    )?;
    let calls = Calls::find(library);
    // SAFETY: `out` points to a handle, and the callback lives as long as the process.
    let subscriber =
        output(|out| unsafe { calls.cuptiSubscribe(out, on_call, std::ptr::null_mut()) });
    let subscriber = subscriber.map_err(|error| match error.code() {
        Some(TAKEN) => {
            "CUPTI is taken by another tool in this process, such as a profiler".to_owned()
        }
        Some(code) => format!("CUPTI refused to watch this process, with error {code}"),
        None => error.to_string(),
    })?;
    let describe = |number| {
        // SAFETY: `out` points to a pointer, which on success is to a string that CUPTI keeps.
        let name = unsafe {
            let name = output(|out| calls.cuptiGetCallbackName(DRIVER_API, number, out)).ok()?;
            CStr::from_ptr(std::ptr::NonNull::new(name as *mut c_char)?.as_ptr()).to_str().ok()?
        };
        Some((number, (name, Effect::of(name)?)))
    };
    let effects = EFFECTS.get_or_init(|| (1..MOST_CALLS).filter_map(describe).collect());
    if !effects.values().any(|(name, _)| *name == "cuLaunchKernel") {
        return Err("CUPTI does not name the driver's calls".to_owned());
    }
    for (&number, (name, _)) in effects {
        // SAFETY: the handle is CUPTI's.
        let enabled =
            unsafe { calls.cuptiEnableCallback(1, subscriber, DRIVER_API, number) }.check();
        enabled.map_err(|_| format!("CUPTI refused to watch {name}"))?;
    }
    Ok(WorkCounter(()))
}

unsafe extern "system" fn on_call(
    _: *mut c_void,
    domain: c_int,
    number: u32,
    data: *const CallbackData,
) {
    let effect = EFFECTS.get().and_then(|effects| effects.get(&number));
    let Some(&(call, effect)) = effect.filter(|_| domain == DRIVER_API) else { return };
    // SAFETY: for the driver API, CUPTI passes a `CUpti_CallbackData` whose result is valid on exit.
    // The arguments are those of the named call, and one that has succeeded has written its outputs.
    unsafe {
        if (*data).site != ON_EXIT || *(*data).result != 0 {
            return;
        }
        let argument = |index| *(*data).arguments.add(index);
        let written = |index| *(argument(index) as *const usize);
        let mut tally = tally();
        match effect {
            Effect::Launch => tally.work.launches += 1,
            Effect::Copy => tally.work.copies += 1,
            Effect::Allocate => tally.allocate(call, written(0), argument(1)),
            Effect::AllocatePitched => tally.allocate(call, written(0), written(1) * argument(3)),
            Effect::Free => tally.free(argument(0)),
        }
    }
}

impl Tally {
    fn allocate(&mut self, call: &'static str, address: usize, bytes: usize) {
        // An address that is used again was freed in a way that is not watched, as by a reset.
        self.free(address);
        self.live
            .insert(address, Allocation { call, bytes: bytes as u64, number: self.allocations });
        self.allocations += 1;
        self.held += bytes as u64;
        self.work.peak_bytes =
            self.work.peak_bytes.max(self.held.saturating_sub(self.held_at_start));
    }

    fn free(&mut self, address: usize) {
        self.held -= self.live.remove(&address).map_or(0, |allocation| allocation.bytes);
    }
}
