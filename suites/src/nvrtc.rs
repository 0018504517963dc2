//! CUDA C++ to PTX.
//!
//! cudarc looks for NVRTC under the file names of the CUDA version that it was built for and
//! older ones, so it panics on a machine that has only a newer one, where `lib.nvrtc` holds.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use libloading::Library;

/// In the order that the probe tries them, so that `lib.nvrtc` describes the one that is loaded.
const FILES: [&str; 7] = [
    "libnvrtc.so",
    "libnvrtc.so.13",
    "libnvrtc.so.12",
    "libnvrtc.so.11.2",
    "nvrtc64_130_0.dll",
    "nvrtc64_120_0.dll",
    "nvrtc64_112_0.dll",
];

static NVRTC: LazyLock<Result<Library, String>> = LazyLock::new(|| {
    // SAFETY: loading NVRTC has no preconditions, and it is never unloaded.
    let library = FILES.iter().find_map(|file| unsafe { Library::new(*file) }.ok());
    library.ok_or_else(|| format!("none of {} was found", FILES.join(", ")))
});

type Program = *mut c_void;
type Texts = *const *const c_char;
type Create =
    unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Texts) -> c_int;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetText = unsafe extern "C" fn(Program, *mut c_char) -> c_int;
type Destroy = unsafe extern "C" fn(*mut Program) -> c_int;

/// Compiles `source` for NVRTC's default architecture. A failure carries the compiler's log.
pub fn compile(source: &str, options: &[&str]) -> Result<String> {
    let nvrtc = crate::loaded(&NVRTC, "NVRTC")?;
    let source = CString::new(source)?;
    let options =
        options.iter().map(|option| CString::new(*option)).collect::<Result<Vec<_>, _>>()?;
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    // SAFETY: the types are those of `nvrtc.h`, and the strings outlive the program.
    unsafe {
        let create = nvrtc.get::<Create>("nvrtcCreateProgram")?;
        let compile = nvrtc.get::<Compile>("nvrtcCompileProgram")?;
        let destroy = nvrtc.get::<Destroy>("nvrtcDestroyProgram")?;
        let mut program = null_mut();
        let status =
            create(&mut program, source.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null());
        ensure!(status == 0, "nvrtcCreateProgram gave {status}");
        let status = compile(program, options.len() as c_int, options.as_ptr());
        let text =
            read(nvrtc, program, if status == 0 { "nvrtcGetPTX" } else { "nvrtcGetProgramLog" });
        destroy(&mut program);
        if status != 0 {
            bail!("nvrtcCompileProgram gave {status}:\n{}", text?);
        }
        text
    }
}

/// # Safety
/// `program` is live, and `getter` names a function that writes text and has a `Size` twin.
unsafe fn read(nvrtc: &Library, program: Program, getter: &str) -> Result<String> {
    let mut size = 0;
    // SAFETY: the buffer has the size that NVRTC asked for, which counts the terminator.
    unsafe {
        let status = nvrtc.get::<GetSize>(format!("{getter}Size").as_str())?(program, &mut size);
        ensure!(status == 0, "{getter}Size gave {status}");
        let mut text = vec![0_u8; size];
        let status = nvrtc.get::<GetText>(getter)?(program, text.as_mut_ptr().cast());
        ensure!(status == 0, "{getter} gave {status}");
        Ok(CStr::from_bytes_until_nul(&text)?.to_string_lossy().into_owned())
    }
}
