//! Finds the CUDA toolkit's libraries and asks their versions.

#![allow(unsafe_code)]

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::c_int;

use super::Library;
use super::library::{Status, output, outputs};
use crate::Version;
use crate::catalogue::VersionCall;

/// The highest major version tried in a file's name. It is above any that exists.
const NEWEST: u32 = 15;

/// Loads the unversioned name if there is one, as a linker would take it, or else the newest.
pub fn open(base: &str) -> Option<Library> {
    let versioned = (0..=NEWEST).rev().flat_map(|major| match cfg!(windows) {
        true => vec![
            format!("{base}64_{major}.dll"),
            format!("{base}64_{major}0_0.dll"),
            format!("{base}64_{major}2_0.dll"),
            format!("{base}64_{major}0.dll"),
            format!("{base}_{major}0_0.dll"),
        ],
        // CUDA 11 named cudart `.11.0` and NVRTC `.11.2`.
        false => ["", ".2", ".0"].map(|minor| format!("lib{base}.so.{major}{minor}")).into(),
    });
    let mut files = [format!("{DLL_PREFIX}{base}{DLL_SUFFIX}")].into_iter().chain(versioned);
    files.find_map(|file| Library::open(&file).ok())
}

pub fn version(library: Library, call: VersionCall) -> Option<Version> {
    type One = unsafe extern "system" fn(*mut c_int) -> c_int;
    type Two = unsafe extern "system" fn(*mut c_int, *mut c_int) -> c_int;
    type Property = unsafe extern "system" fn(c_int, *mut c_int) -> c_int;

    // SAFETY: the catalogue pairs each name with its signature, and each pointer is to an int.
    let text = unsafe {
        let one = |name| {
            output(|out| Status::of(name, library.function::<One>(name).map(|call| call(out)))).ok()
        };
        match call {
            VersionCall::Pair(name) => {
                let call: Two = library.function(name)?;
                let (major, minor) = outputs(|a, b| Status::of(name, Some(call(a, b)))).ok()?;
                format!("{major}.{minor}")
            }
            VersionCall::Thousands(name) => return one(name)?.try_into().ok().map(Version::packed),
            VersionCall::Nccl => {
                let number = one("ncclGetVersion")?;
                let unit = if number < 10_000 { 1000 } else { 10_000 };
                format!("{}.{}.{}", number / unit, number % unit / 100, number % 100)
            }
            VersionCall::Property(name) => {
                let call: Property = library.function(name)?;
                let part = |which| output(|out| Status::of(name, Some(call(which, out)))).ok();
                format!("{}.{}.{}", part(0)?, part(1)?, part(2)?)
            }
        }
    };
    text.parse().ok()
}

/// Loads CUPTI, which a toolkit may keep in a folder of its own.
pub fn open_cupti() -> Option<Library> {
    open("cupti")
}
