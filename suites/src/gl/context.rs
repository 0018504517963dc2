//! An OpenGL context with no window.
#![allow(unsafe_code)]

use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};

use super::api::{Api, Handle, api};

const EGL_NONE: i32 = 0x3038;
const EGL_OPENGL_API: u32 = 0x30A2;
const EGL_PLATFORM_DEVICE_EXT: u32 = 0x313F;
const GL_DEVICE_UUID_EXT: u32 = 0x9597;

/// A context that is current on this thread. Its objects go when it does.
pub struct Gl {
    pub(super) api: &'static Api,
    display: Handle,
    context: Handle,
}

impl Gl {
    /// Opens the EGL device at `index`, which must come from `Gpu::egl_index`.
    ///
    /// `CUDA_VISIBLE_DEVICES` renumbers CUDA's devices but not EGL's, so neither 0 nor the CUDA
    /// ordinal will do: CUDA refuses objects that were made on another GPU.
    pub fn new(index: usize) -> Result<Self> {
        let api = api()?;
        let check = |succeeded: bool, call: &str| {
            // SAFETY: it takes no arguments.
            ensure!(succeeded, "{call} gave {:#x}", unsafe { (api.eglGetError)() });
            Ok(())
        };
        // SAFETY: each handle is checked before it is used, and `devices` has room for `count`.
        unsafe {
            let mut count = 0;
            check((api.eglQueryDevicesEXT)(0, null_mut(), &mut count) != 0, "eglQueryDevicesEXT")?;
            let mut devices = vec![null_mut(); usize::try_from(count)?];
            check(
                (api.eglQueryDevicesEXT)(count, devices.as_mut_ptr(), &mut count) != 0,
                "eglQueryDevicesEXT",
            )?;
            let device = *devices.get(index).with_context(|| format!("no EGL device {index}"))?;

            let display = (api.eglGetPlatformDisplayEXT)(EGL_PLATFORM_DEVICE_EXT, device, null());
            check(!display.is_null(), "eglGetPlatformDisplayEXT")?;
            let (mut major, mut minor) = (0, 0);
            check((api.eglInitialize)(display, &mut major, &mut minor) != 0, "eglInitialize")?;
            check((api.eglBindAPI)(EGL_OPENGL_API) != 0, "eglBindAPI")?;
            let context = (api.eglCreateContext)(display, null_mut(), null_mut(), &EGL_NONE);
            check(!context.is_null(), "eglCreateContext")?;
            let gl = Self { api, display, context };
            check(
                (api.eglMakeCurrent)(display, null_mut(), null_mut(), context) != 0,
                "eglMakeCurrent",
            )?;
            Ok(gl)
        }
    }

    /// The UUID of the GPU that this context runs on, as bare hex.
    pub fn device_uuid(&self) -> Result<String> {
        let mut uuid = [0; 16];
        // SAFETY: the context is current, and a UUID has 16 bytes.
        unsafe { (self.api.glGetUnsignedBytei_vEXT)(GL_DEVICE_UUID_EXT, 0, uuid.as_mut_ptr()) };
        self.finish("reading the device's UUID")?;
        Ok(format!("{:032x}", u128::from_be_bytes(uuid)))
    }

    /// Waits for OpenGL, and fails if any call since the last check did.
    pub(super) fn finish(&self, doing: &str) -> Result<()> {
        // SAFETY: the context is current.
        let error = unsafe {
            (self.api.glFinish)();
            (self.api.glGetError)()
        };
        ensure!(error == 0, "OpenGL error {error:#x} while {doing}");
        Ok(())
    }
}

impl Drop for Gl {
    fn drop(&mut self) {
        // SAFETY: both handles are live. The display stays open, since the whole process shares it.
        unsafe {
            (self.api.eglMakeCurrent)(self.display, null_mut(), null_mut(), null_mut());
            (self.api.eglDestroyContext)(self.display, self.context);
            (self.api.eglReleaseThread)();
        }
    }
}
