//! What every entry point does: find the scenario, play its faults, and write outputs.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::sync::LazyLock;

use gpugate_scenario::{Fault, Faults, SCENARIO_VARIABLE, Scenario, State};

/// The error is the code to return at once. That is 0 for a success that writes nothing.
pub type Status<T = ()> = Result<T, c_int>;

/// An output parameter.
pub type Out<'a, T> = &'a mut MaybeUninit<T>;

static SCENARIO_FILE: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::var_os(SCENARIO_VARIABLE).expect("the fake driver needs a scenario").into()
});

pub static SCENARIO: LazyLock<Scenario> = LazyLock::new(|| {
    let text = std::fs::read(&*SCENARIO_FILE).expect("the scenario file is readable");
    serde_json::from_slice(&text).expect("the scenario file is valid")
});

pub static STATE: LazyLock<State> = LazyLock::new(|| State::beside(&SCENARIO_FILE));

/// The file name under which this copy of the library was loaded.
pub static OWN_NAME: LazyLock<String> = LazyLock::new(|| {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: the address lies in this library, so `dladdr` fills `info` in with a live name.
    let path = unsafe {
        libc::dladdr((&raw const SCENARIO_FILE).cast(), info.as_mut_ptr());
        CStr::from_ptr(info.assume_init().dli_fname)
    };
    path.to_string_lossy().rsplit('/').next().unwrap_or_default().to_owned()
});

thread_local!(static CALL: Cell<&'static str> = const { Cell::new("") });

/// Defines entry points that return a status code. Each body gives a [`Status`].
macro_rules! exports {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> std::ffi::c_int {
            $crate::call::enter::<()>(stringify!($name), || $body).err().unwrap_or(0)
        }
    )*};
}

pub fn enter<T>(call: &'static str, body: impl FnOnce() -> Status<T>) -> Status<T> {
    CALL.set(call);
    if SCENARIO.stubs.contains(&*OWN_NAME) {
        if call.starts_with("nvml") {
            println!("WARNING: this is the stub of libnvidia-ml.so");
            return Err(crate::nvml::DRIVER_NOT_LOADED);
        }
        return Err(crate::cuda::STUB_LIBRARY);
    }
    play(&SCENARIO.faults, "")?;
    body()
}

/// Plays the fault, if any, that `faults` has for the current call with this `argument`.
pub fn play(faults: &Faults, argument: &str) -> Status {
    let call = CALL.get();
    let named = |name: &str| faults.get(&format!("{name}{argument}"));
    named(call).or_else(|| named(call.trim_end_matches("_v2"))).map_or(Ok(()), |it| suffer(*it))
}

pub fn suffer(fault: Fault) -> Status {
    match fault {
        Fault::Error(code) => Err(code),
        Fault::Unwritten => Err(0),
        Fault::Hang => loop {
            std::thread::park();
        },
        Fault::Crash => {
            // SAFETY: both calls take plain values. Rust's handler would swallow a raised SIGSEGV.
            unsafe {
                libc::signal(libc::SIGSEGV, libc::SIG_DFL);
                libc::raise(libc::SIGSEGV);
            }
            unreachable!("SIGSEGV ends the process")
        }
    }
}

/// The name of the entry point that this thread is in.
pub fn current() -> &'static str {
    CALL.get()
}

pub fn put<T>(out: Out<T>, value: T) -> Status {
    out.write(value);
    Ok(())
}

/// A caller's buffer for a C string.
#[repr(transparent)]
pub struct TextOut(*mut c_char);

impl TextOut {
    /// Writes as much of `text` as fits, and says whether all of it did.
    pub fn put(self, capacity: usize, text: &[u8]) -> bool {
        let Some(room) = capacity.checked_sub(1) else { return false };
        let length = text.len().min(room);
        // SAFETY: the caller of the entry point vouches for `capacity` bytes.
        unsafe {
            self.0.copy_from(text.as_ptr().cast(), length);
            self.0.add(length).write(0);
        }
        length == text.len()
    }
}
