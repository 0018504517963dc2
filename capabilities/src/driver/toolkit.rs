//! Finds the CUDA toolkit's libraries and asks their versions.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::path::PathBuf;

use super::library::{Status, output, outputs};
use super::{Library, file_names, nvvm};
use crate::Version;
use crate::catalogue::VersionCall;

/// Loads a library by the system's own search, or else from the first of `folders` that has it.
pub fn open(base: &str, folders: &[PathBuf]) -> Option<Library> {
    let names = file_names::of(base);
    let paths = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    let paths = paths.filter_map(|path| path.into_os_string().into_string().ok());
    names.iter().cloned().chain(paths).find_map(|file| Library::open(&file).ok())
}

/// nvJitLink 12.N exports `__nvJitLinkCreate_12_N`, and the same for each earlier release.
fn nvjitlink_12_by_exports(library: Library) -> Option<Version> {
    let has = |minor: &u32| library.exports(&format!("__nvJitLinkCreate_12_{minor}"));
    (0..).take_while(has).last().map(|minor| Version::new(12, minor))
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
            VersionCall::NvJitLink => {
                let told = version(library, VersionCall::Pair("nvJitLinkVersion"));
                return told.or_else(|| nvjitlink_12_by_exports(library));
            }
            VersionCall::Nvvm => return nvvm::cuda_release(library),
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
