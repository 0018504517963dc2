//! Modules and launches. No code is run: a kernel does what its name says, or nothing.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::fs::File;
use std::io::Write;
use std::sync::Mutex;

use crate::call::{Out, Status, put};
use crate::context::{self, os, with_current};
use crate::cupti;

const LAUNCH_FAILED: c_int = 719;

/// The planted kernels, each with the tool that finds its fault and what that tool then writes.
const FINDINGS: [(&CStr, &str, &str); 4] = [
    (c"overrun", "memcheck", include_str!("findings/memcheck.txt")),
    (c"race", "racecheck", include_str!("findings/racecheck.txt")),
    (c"read_unwritten", "initcheck", include_str!("findings/initcheck.txt")),
    (c"bad_barrier", "synccheck", include_str!("findings/synccheck.txt")),
];

/// The words that kernels have written, by address.
static WRITTEN: Mutex<BTreeMap<u64, u32>> = Mutex::new(BTreeMap::new());

/// Writes to the log of the stand-in for compute-sanitizer, if its tool finds this kernel's fault.
fn sanitize(kernel: &CStr) -> Status {
    let tool = std::env::var("FAKE_SANITIZER_TOOL").unwrap_or_default();
    let Some((.., text)) = FINDINGS.iter().find(|it| (it.0, it.1) == (kernel, &*tool)) else {
        return Ok(());
    };
    let log = std::env::var_os("FAKE_SANITIZER_LOG").expect("the stand-in sets both");
    os(File::options().append(true).open(log).and_then(|mut log| log.write_all(text.as_bytes())))?;
    if tool == "memcheck" { context::fault(LAUNCH_FAILED) } else { Ok(()) }
}

exports! {
    fn cuModuleLoadData(module: Out<usize>, _image: *const c_void) {
        with_current(|_| put(module, 1))
    }

    fn cuModuleGetFunction(function: Out<*const c_char>, _module: usize, name: *const c_char) {
        // SAFETY: the caller of the entry point vouches for a C string.
        put(function, CString::from(unsafe { CStr::from_ptr(name) }).into_raw())
    }

    fn cuLaunchKernel(
        function: *const c_char,
        _grid_x: c_uint, _grid_y: c_uint, _grid_z: c_uint,
        _block_x: c_uint, _block_y: c_uint, _block_z: c_uint,
        _shared: c_uint, _stream: usize, arguments: *const *const c_void, _extra: usize
    ) {
        with_current(|_| Ok(()))?;
        cupti::report(&[]);
        // SAFETY: a function's handle is its name, and the trial's kernel takes a pointer and a word.
        let kernel = unsafe {
            let kernel = CStr::from_ptr(function);
            if kernel == c"gpugate_trial" {
                let (out, input) = (*(*arguments).cast::<u64>(), *(*arguments.add(1)).cast::<u32>());
                WRITTEN.lock().expect("a panic in the fake aborts").insert(out, input * 3 + 7);
            }
            kernel
        };
        sanitize(kernel)
    }

    fn cuMemcpyDtoH_v2(to: Out<u32>, from: u64, bytes: usize) {
        assert_eq!(bytes, 4, "the fake copies one word");
        with_current(|_| Ok(()))?;
        cupti::report(&[]);
        put(to, WRITTEN.lock().expect("a panic in the fake aborts").get(&from).copied().unwrap_or(0))
    }
}
