//! EGL's device queries, after `eglext.h`. No display is opened.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;

use super::library::{Plain, Result, Status, output, outputs};
use super::{CallFailure, DriverError, Library, Uuid};

pub const FILE: &str = "libEGL.so.1";

const EXTENSIONS: c_int = 0x3055;
const CUDA_DEVICE_NV: c_int = 0x323A;
const DEVICE_UUID_EXT: c_int = 0x335C;

type GetProcAddress = unsafe extern "system" fn(*const c_char) -> *const c_void;
type QueryDevices = unsafe extern "system" fn(c_int, *mut usize, *mut c_int) -> c_uint;
type QueryString = unsafe extern "system" fn(usize, c_int) -> *const c_char;
type QueryAttrib = unsafe extern "system" fn(usize, c_int, *mut isize) -> c_uint;
type QueryBinary =
    unsafe extern "system" fn(usize, c_int, c_int, *mut [u8; 16], *mut c_int) -> c_uint;

/// An `EGLDeviceEXT` that EGL gave.
#[derive(Clone, Copy)]
pub struct EglHandle(usize);

/// The loaded library.
pub struct Egl {
    pub library: Library,
    get_proc_address: Option<GetProcAddress>,
}

impl Egl {
    pub fn load() -> Result<Self> {
        let library = Library::open(FILE)?;
        // SAFETY: that is the type which `egl.h` gives it.
        Ok(Self { library, get_proc_address: unsafe { library.function("eglGetProcAddress") } })
    }

    /// # Safety
    /// `F` must be the type of a pointer to the function `name`.
    unsafe fn extension<F: Copy>(&self, name: &'static CStr) -> Result<F> {
        // SAFETY: the name is a C string.
        let address = self.get_proc_address.map(|find| unsafe { find(name.as_ptr()) });
        let address = address.filter(|address| !address.is_null());
        let missing = || DriverError::new(name.to_string_lossy(), CallFailure::NoEntryPoint);
        // SAFETY: the caller vouches that `F` is a function pointer of the right type.
        Ok(unsafe { std::mem::transmute_copy(&address.ok_or_else(missing)?) })
    }

    pub fn devices(&self) -> Result<Vec<EglHandle>> {
        const CALL: &str = "eglQueryDevicesEXT";
        // SAFETY: the type is the header's. With no list, the call writes only the count.
        let (query, count) = unsafe {
            let query: QueryDevices = self.extension(c"eglQueryDevicesEXT")?;
            (query, output(|out| status(CALL, query(0, null_mut(), out)))?)
        };
        if count <= 0 {
            return Ok(Vec::new());
        }
        let mut handles = vec![usize::UNWRITTEN; count as usize];
        // SAFETY: the list has room for `count` handles.
        let filled = output(|out| status(CALL, unsafe { query(count, handles.as_mut_ptr(), out) }));
        handles.truncate(filled? as usize);
        if handles.contains(&usize::UNWRITTEN) {
            return Err(DriverError::new(CALL, CallFailure::Unwritten));
        }
        Ok(handles.into_iter().map(EglHandle).collect())
    }

    pub fn extensions(&self, device: EglHandle) -> Result<String> {
        // SAFETY: the type is the header's, the handle is EGL's, and the answer is null or a C string.
        unsafe {
            let query: QueryString = self.extension(c"eglQueryDeviceStringEXT")?;
            let text = query(device.0, EXTENSIONS);
            if text.is_null() {
                return Err(DriverError::new(
                    "eglQueryDeviceStringEXT",
                    CallFailure::ReturnedFalse,
                ));
            }
            Ok(CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    }

    pub fn uuid(&self, device: EglHandle) -> Result<Uuid> {
        // SAFETY: the type is the header's, the handle is EGL's, and `out` points to 16 bytes.
        let (bytes, _size) = unsafe {
            let query: QueryBinary = self.extension(c"eglQueryDeviceBinaryEXT")?;
            outputs(|out, size| {
                status("eglQueryDeviceBinaryEXT", query(device.0, DEVICE_UUID_EXT, 16, out, size))
            })
        }?;
        Ok(bytes.into())
    }

    /// The device's CUDA ordinal under the mask. This costs a `cuInit`, and fails for a hidden GPU.
    pub fn cuda_ordinal(&self, device: EglHandle) -> Result<usize> {
        // SAFETY: the type is the header's, the handle is EGL's, and `out` points to an `EGLAttrib`.
        let ordinal = unsafe {
            let query: QueryAttrib = self.extension(c"eglQueryDeviceAttribEXT")?;
            output(|out| status("eglQueryDeviceAttribEXT", query(device.0, CUDA_DEVICE_NV, out)))
        }?;
        Ok(ordinal as usize)
    }
}

fn status(call: &'static str, succeeded: c_uint) -> Status {
    Status { call, failure: (succeeded == 0).then_some(CallFailure::ReturnedFalse) }
}
