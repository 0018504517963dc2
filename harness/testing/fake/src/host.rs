//! Under `LD_PRELOAD`, shows the scenario's host files in place of the real ones. These are the two
//! calls through which Rust's standard library opens a file and looks for one.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use gpugate_scenario::{SCENARIO_VARIABLE, is_host_sign};

fn redirected(path: *const c_char) -> Option<CString> {
    // SAFETY: a path that is not null is a C string.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?.to_str().ok()?;
    if !is_host_sign(path) {
        return None;
    }
    let scenario = PathBuf::from(std::env::var_os(SCENARIO_VARIABLE)?);
    CString::new(scenario.with_file_name("host").join(&path[1..]).into_os_string().into_vec()).ok()
}

#[unsafe(no_mangle)]
extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_int {
    let other = redirected(path);
    let path = other.as_deref().map_or(path, CStr::as_ptr);
    // SAFETY: these are the caller's arguments, or a path that outlives the call.
    unsafe { libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path, flags, mode) as c_int }
}

#[unsafe(no_mangle)]
extern "C" fn statx(
    folder: c_int,
    path: *const c_char,
    flags: c_int,
    mask: c_uint,
    out: *mut c_void,
) -> c_int {
    let other = redirected(path);
    let path = other.as_deref().map_or(path, CStr::as_ptr);
    // SAFETY: as for `open64`.
    unsafe { libc::syscall(libc::SYS_statx, folder, path, flags, mask, out) as c_int }
}
