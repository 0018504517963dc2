//! EGL's device queries. As in libglvnd, they are found only through `eglGetProcAddress`. A
//! device's handle is its index plus one.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null;

use gpugate_scenario::{EglDevice, Gpu};

use crate::call::{Out, SCENARIO, Status, enter, put};
use crate::cuda;

const EXTENSIONS: c_int = 0x3055;
const CUDA_DEVICE_NV: c_int = 0x323A;
const DEVICE_UUID_EXT: c_int = 0x335C;
const BAD_ATTRIBUTE: c_int = 0x3004;
const BAD_DEVICE_EXT: c_int = 0x322B;

fn devices() -> Vec<EglDevice> {
    SCENARIO.egl.clone().unwrap_or_else(|| (0..SCENARIO.gpus.len()).map(EglDevice::Gpu).collect())
}

fn device(handle: usize) -> Status<EglDevice> {
    devices().get(handle.wrapping_sub(1)).copied().ok_or(BAD_DEVICE_EXT)
}

fn nvidia_gpu(handle: usize) -> Status<&'static Gpu> {
    match device(handle)? {
        EglDevice::Gpu(index) => Ok(&SCENARIO.gpus[index]),
        EglDevice::Software | EglDevice::Foreign => Err(BAD_ATTRIBUTE),
    }
}

fn boolean(call: &'static str, body: impl FnOnce() -> Status) -> c_uint {
    matches!(enter(call, body), Ok(()) | Err(0)).into()
}

extern "C" fn query_devices(capacity: c_int, handles: *mut usize, count: Out<c_int>) -> c_uint {
    boolean("eglQueryDevicesEXT", || {
        let all = devices().len();
        if handles.is_null() {
            return put(count, all as c_int);
        }
        let written = all.min(capacity as usize);
        for index in 0..written {
            // SAFETY: the caller vouches for `capacity` handles.
            unsafe { handles.add(index).write(index + 1) };
        }
        put(count, written as c_int)
    })
}

extern "C" fn query_string(handle: usize, name: c_int) -> *const c_char {
    let text = enter("eglQueryDeviceStringEXT", || match (name, device(handle)?) {
        (EXTENSIONS, EglDevice::Gpu(_)) => {
            Ok(c"EGL_NV_device_cuda EGL_EXT_device_drm EGL_EXT_device_persistent_id")
        }
        (EXTENSIONS, EglDevice::Software) => Ok(c"EGL_MESA_device_software"),
        (EXTENSIONS, EglDevice::Foreign) => Ok(c"EGL_EXT_device_drm"),
        _ => Err(BAD_ATTRIBUTE),
    });
    text.map_or(null(), CStr::as_ptr)
}

extern "C" fn query_attribute(handle: usize, name: c_int, value: Out<isize>) -> c_uint {
    boolean("eglQueryDeviceAttribEXT", || {
        let gpu = nvidia_gpu(handle)?;
        let ordinal = cuda::init()?.iter().position(|device| device.gpu.uuid == gpu.uuid);
        put(value, ordinal.filter(|_| name == CUDA_DEVICE_NV).ok_or(BAD_ATTRIBUTE)? as isize)
    })
}

extern "C" fn query_binary(
    handle: usize,
    name: c_int,
    capacity: c_int,
    value: Out<[u8; 16]>,
    size: Out<c_int>,
) -> c_uint {
    boolean("eglQueryDeviceBinaryEXT", || {
        if name != DEVICE_UUID_EXT || capacity < 16 {
            return Err(BAD_ATTRIBUTE);
        }
        put(value, nvidia_gpu(handle)?.uuid.0)?;
        put(size, 16)
    })
}

#[unsafe(no_mangle)]
extern "C" fn eglGetProcAddress(name: *const c_char) -> *const c_void {
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    match &*name {
        name if SCENARIO.missing_symbols.contains(name) => null(),
        "eglQueryDevicesEXT" => query_devices as _,
        "eglQueryDeviceStringEXT" => query_string as _,
        "eglQueryDeviceAttribEXT" => query_attribute as _,
        "eglQueryDeviceBinaryEXT" => query_binary as _,
        _ => null(),
    }
}
