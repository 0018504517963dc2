//! Asks NVVM which CUDA release it comes from.
//!
//! `nvvmVersion` says 2.0 throughout CUDA 12 and 13. The release is named only at the top of the PTX
//! that NVVM writes, so this compiles an empty module. That needs no driver.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_int};

use super::library::{Library, Result, output, outputs};
use crate::Version;

/// NVVM refuses any layout but its own. The second is for releases that lack 128-bit integers.
const DATA_LAYOUTS: [&str; 2] = [
    "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-\
     v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64",
    "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-f32:32:32-f64:64:64-\
     v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64",
];

/// An `nvvmProgram`, which is an opaque pointer.
type Program = usize;

entry_points!(Calls {
    fn nvvmIRVersion(major: *mut c_int, minor: *mut c_int, debug_major: *mut c_int, debug_minor: *mut c_int);
    fn nvvmCreateProgram(program: *mut Program);
    fn nvvmAddModuleToProgram(program: Program, text: *const u8, size: usize, name: *const c_char);
    fn nvvmCompileProgram(program: Program, count: c_int, options: *const *const c_char);
    fn nvvmGetCompiledResultSize(program: Program, size: *mut usize);
    fn nvvmGetCompiledResult(program: Program, buffer: *mut u8);
});

/// The release, as in 12.9.
pub fn cuda_release(library: Library) -> Option<Version> {
    let calls = Calls::find(library);
    let ptx = DATA_LAYOUTS
        .into_iter()
        .find_map(|layout| calls.compile(&calls.empty_module(layout).ok()?).ok())?;
    let (_, rest) = ptx.split_once("Cuda compilation tools, release ")?;
    rest.split_once(',')?.0.parse().ok()
}

impl Calls {
    fn empty_module(&self, layout: &str) -> Result<String> {
        let (mut debug_major, mut debug_minor) = (0, 0);
        // SAFETY: each pointer is to an int.
        let (major, minor) = outputs(|major, minor| unsafe {
            self.nvvmIRVersion(major, minor, &raw mut debug_major, &raw mut debug_minor)
        })?;
        let mut module =
            format!("target triple = \"nvptx64-nvidia-cuda\"\ntarget datalayout = \"{layout}\"\n");
        // Version 1 is the default, and its oldest releases cannot parse these lines.
        if major > 1 {
            module += &format!("!nvvmir.version = !{{!0}}\n!0 = !{{i32 {major}, i32 {minor}}}\n");
        }
        Ok(module)
    }

    /// The module's PTX. The program is never destroyed, since the probe's child ends soon after.
    fn compile(&self, module: &str) -> Result<String> {
        // SAFETY: the program is the one that NVVM made, the module has the size given, there are
        // no options to point at, and the buffer has the size that NVVM asked for.
        unsafe {
            let program = output(|out| self.nvvmCreateProgram(out))?;
            self.nvvmAddModuleToProgram(program, module.as_ptr(), module.len(), c"empty".as_ptr())
                .check()?;
            self.nvvmCompileProgram(program, 0, std::ptr::null()).check()?;
            let mut ptx = vec![0; output(|out| self.nvvmGetCompiledResultSize(program, out))?];
            self.nvvmGetCompiledResult(program, ptx.as_mut_ptr()).check()?;
            Ok(String::from_utf8_lossy(&ptx).into_owned())
        }
    }
}
