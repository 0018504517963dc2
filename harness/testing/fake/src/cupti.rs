//! CUPTI's callbacks on the driver API. The copy of this library that plays CUPTI hands the callback
//! to the copy that plays the driver.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::call::{self, Out, Status, put};

const INVALID_PARAMETER: c_int = 1;
const MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED: c_int = 39;
const DOMAIN_DRIVER_API: c_int = 1;

/// Some calls, with their numbers from `cupti_driver_cbid.h`.
const CALLS: [(u32, &CStr); 7] = [
    (17, c"cuCtxSynchronize"),
    (243, c"cuMemAlloc_v2"),
    (245, c"cuMemFree_v2"),
    (278, c"cuMemcpyDtoH_v2"),
    (307, c"cuLaunchKernel"),
    (598, c"cuMemAllocAsync"),
    (600, c"cuMemFreeAsync"),
];

/// The start of a `CUpti_CallbackData`.
#[repr(C)]
struct CallbackData {
    site: c_int,
    function_name: *const c_char,
    arguments: *const usize,
    result: *const c_int,
}

type Callback = extern "C" fn(*mut c_void, c_int, u32, *const CallbackData);

static CALLBACK: OnceLock<Callback> = OnceLock::new();
/// A bit for each of the calls whose callback is on.
static ENABLED: AtomicU32 = AtomicU32::new(0);

/// Reports the entry to the current call and its successful exit.
pub fn report(arguments: &[usize]) {
    let at = CALLS.iter().position(|(_, name)| name.to_bytes() == call::current().as_bytes());
    let Some(at) = at.filter(|at| ENABLED.load(Relaxed) >> at & 1 == 1) else { return };
    let ((number, name), callback) = (CALLS[at], CALLBACK.get().expect("one has subscribed"));
    for site in [0, 1] {
        let (function_name, arguments) = (name.as_ptr(), arguments.as_ptr());
        let data = CallbackData { site, function_name, arguments, result: &0 };
        callback(std::ptr::null_mut(), DOMAIN_DRIVER_API, number, &data);
    }
}

/// Calls the driver's entry point of this name, which takes one word.
fn tell_driver(name: &CStr, argument: usize) -> Status {
    // SAFETY: both names end in a zero, and the fake driver has such an entry point.
    let call: extern "C" fn(usize) -> c_int = unsafe {
        let driver = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_NOW);
        std::mem::transmute(libc::dlsym(driver, name.as_ptr()))
    };
    Some(call(argument)).filter(|code| *code != 0).map_or(Ok(()), Err)
}

fn position(domain: c_int, number: u32) -> Status<usize> {
    let at = CALLS.iter().position(|(known, _)| *known == number);
    at.filter(|_| domain == DOMAIN_DRIVER_API).ok_or(INVALID_PARAMETER)
}

exports! {
    fn fakeSubscribe(callback: Callback) {
        CALLBACK.set(callback).map_err(|_| MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    }

    fn fakeEnableCallback(at: usize) {
        ENABLED.fetch_or(1 << at, Relaxed);
        Ok(())
    }

    fn cuptiSubscribe(subscriber: Out<usize>, callback: usize, _data: *mut c_void) {
        tell_driver(c"fakeSubscribe", callback)?;
        put(subscriber, 1)
    }

    fn cuptiEnableCallback(_enable: u32, _subscriber: usize, domain: c_int, number: u32) {
        tell_driver(c"fakeEnableCallback", position(domain, number)?)
    }

    fn cuptiGetCallbackName(domain: c_int, number: u32, name: Out<*const c_char>) {
        put(name, CALLS[position(domain, number)?].1.as_ptr())
    }
}
