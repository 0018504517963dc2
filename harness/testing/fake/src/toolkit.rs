//! The version calls of the toolkit's libraries, one for each way of giving a version.

use std::ffi::c_int;

use crate::call::{OWN_NAME, Out, SCENARIO, Status, put};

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

exports! {
    fn nvrtcVersion(major: Out<c_int>, minor: Out<c_int>) {
        pair(major, minor)
    }

    fn nvJitLinkVersion(major: Out<c_int>, minor: Out<c_int>) {
        pair(major, minor)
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
