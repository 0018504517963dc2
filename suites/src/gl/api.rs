//! The EGL and OpenGL functions in use, all found through `eglGetProcAddress`.
#![allow(unsafe_code, non_snake_case)]

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use libloading::Library;

pub type Handle = *mut c_void;

macro_rules! functions {
    ($(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
            _library: Library,
        }

        fn load() -> Result<Api> {
            type GetProcAddress = unsafe extern "C" fn(*const c_char) -> Handle;
            // SAFETY: the signatures are those of the Khronos headers, no address is null, and
            // the library is never unloaded.
            unsafe {
                let library = Library::new("libEGL.so.1")?;
                let find = *library.get::<GetProcAddress>("eglGetProcAddress")?;
                Ok(Api {
                    $($name: {
                        let address = find(concat!(stringify!($name), "\0").as_ptr().cast());
                        ensure!(!address.is_null(), "{} is missing", stringify!($name));
                        std::mem::transmute::<Handle, unsafe extern "C" fn($($parameter),*) $(-> $result)?>(address)
                    },)*
                    _library: library,
                })
            }
        }
    };
}

functions! {
    fn eglGetError() -> i32;
    fn eglQueryDevicesEXT(i32, *mut Handle, *mut i32) -> u32;
    fn eglGetPlatformDisplayEXT(u32, Handle, *const i32) -> Handle;
    fn eglInitialize(Handle, *mut i32, *mut i32) -> u32;
    fn eglBindAPI(u32) -> u32;
    fn eglCreateContext(Handle, Handle, Handle, *const i32) -> Handle;
    fn eglMakeCurrent(Handle, Handle, Handle, Handle) -> u32;
    fn eglDestroyContext(Handle, Handle) -> u32;
    fn eglReleaseThread() -> u32;
    fn glGetError() -> u32;
    fn glFinish();
    fn glGetUnsignedBytei_vEXT(u32, u32, *mut u8);
    fn glGenBuffers(i32, *mut u32);
    fn glBindBuffer(u32, u32);
    fn glBufferData(u32, isize, *const u32, u32);
    fn glGetBufferSubData(u32, isize, isize, *mut u32);
    fn glGenTextures(i32, *mut u32);
    fn glBindTexture(u32, u32);
    fn glTexParameteri(u32, u32, i32);
    fn glTexImage2D(u32, i32, i32, i32, i32, i32, u32, u32, *const u32);
    fn glGetTexImage(u32, i32, u32, u32, *mut u32);
}

pub fn api() -> Result<&'static Api> {
    static API: LazyLock<Result<Api>> = LazyLock::new(load);
    crate::loaded(&API, "EGL")
}
