//! The version calls of the toolkit's libraries, one for each way of giving a version.

use std::ffi::{c_char, c_int};

use crate::call::{OWN_NAME, Out, SCENARIO, Status, TextOut, put};
use crate::cuda::NOT_SUPPORTED;

fn version() -> Status<[c_int; 3]> {
    SCENARIO.software.get(&*OWN_NAME).copied().ok_or(1)
}

fn pair(major: Out<c_int>, minor: Out<c_int>) -> Status {
    put(major, version()?[0])?;
    put(minor, version()?[1])
}

fn packed(out: Out<c_int>) -> Status {
    let [major, minor, _] = version()?;
    put(out, major * 1000 + minor * 10)
}

/// The top of the PTX that NVVM writes.
fn ptx() -> Status<String> {
    let [major, minor, patch] = version()?;
    Ok(format!(
        "//\n// Cuda compilation tools, release {major}.{minor}, V{major}.{minor}.{patch}\n"
    ))
}

exports! {
    fn nvrtcVersion(major: Out<c_int>, minor: Out<c_int>) {
        pair(major, minor)
    }

    fn nvJitLinkVersion(major: Out<c_int>, minor: Out<c_int>) {
        pair(major, minor)
    }

    fn __nvJitLinkCreate_12_0() {
        Err(NOT_SUPPORTED)
    }

    fn __nvJitLinkCreate_12_1() {
        Err(NOT_SUPPORTED)
    }

    fn __nvJitLinkCreate_12_2() {
        Err(NOT_SUPPORTED)
    }

    fn nvvmVersion(major: Out<c_int>, minor: Out<c_int>) {
        put(major, 2)?;
        put(minor, 0)
    }

    fn nvvmIRVersion(major: Out<c_int>, minor: Out<c_int>, debug_major: Out<c_int>, debug_minor: Out<c_int>) {
        put(major, 2)?;
        put(minor, 0)?;
        put(debug_major, 3)?;
        put(debug_minor, 2)
    }

    fn nvvmCreateProgram(program: Out<usize>) {
        put(program, 1)
    }

    fn nvvmAddModuleToProgram(_program: usize, _text: *const c_char, _size: usize, _name: *const c_char) {
        Ok(())
    }

    fn nvvmCompileProgram(_program: usize, _count: c_int, _options: *const *const c_char) {
        Ok(())
    }

    fn nvvmGetCompiledResultSize(_program: usize, size: Out<usize>) {
        put(size, ptx()?.len() + 1)
    }

    fn nvvmGetCompiledResult(_program: usize, buffer: TextOut) {
        let ptx = ptx()?;
        buffer.put(ptx.len() + 1, ptx.as_bytes());
        Ok(())
    }

    fn cuFileDriverOpen() {
        Err(NOT_SUPPORTED)
    }

    fn cudaRuntimeGetVersion(out: Out<c_int>) {
        packed(out)
    }

    fn cuFileGetVersion(out: Out<c_int>) {
        packed(out)
    }

    fn cublasGetProperty(part: c_int, out: Out<c_int>) {
        put(out, *version()?.get(part as usize).ok_or(1)?)
    }
}
