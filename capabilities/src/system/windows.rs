#![allow(unsafe_code)]

use std::ffi::c_void;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Storage::FileSystem::{GetVolumeInformationW, GetVolumePathNameW};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GetModuleFileNameW, GetModuleHandleExW,
};

use crate::Reading;

/// The longest path, in UTF-16 units.
const PATH_UNITS: u32 = 32_768;

pub fn is_root() -> Reading {
    Reading::NotApplicable("Windows has no superuser".to_owned())
}

pub fn is_program(path: &Path) -> bool {
    ["", "exe", "bat", "cmd"].iter().any(|extension| path.with_added_extension(extension).is_file())
}

fn text(units: &[u16]) -> String {
    String::from_utf16_lossy(units.split(|&unit| unit == 0).next().unwrap_or_default())
}

/// The library file that is mapped at `address`.
pub fn file_at(address: *const c_void) -> Option<String> {
    let (mut module, mut name) = (null_mut(), vec![0; PATH_UNITS as usize]);
    // SAFETY: the flag makes the second argument an address, and the buffer has the length given.
    let found = unsafe {
        GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, address.cast(), &mut module) != 0
            && GetModuleFileNameW(module, name.as_mut_ptr(), PATH_UNITS) != 0
    };
    found.then(|| text(&name))
}

pub fn filesystem_type(path: &Path) -> io::Result<String> {
    let path: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let (mut volume, mut name) = (vec![0; PATH_UNITS as usize], vec![0; PATH_UNITS as usize]);
    // SAFETY: the strings end in zero, the buffers have the length given, and the rest may be null.
    let found = unsafe {
        GetVolumePathNameW(path.as_ptr(), volume.as_mut_ptr(), PATH_UNITS) != 0
            && GetVolumeInformationW(
                volume.as_ptr(),
                null_mut(),
                0,
                null_mut(),
                null_mut(),
                null_mut(),
                name.as_mut_ptr(),
                PATH_UNITS,
            ) != 0
    };
    found.then(|| text(&name).to_lowercase()).ok_or_else(io::Error::last_os_error)
}
