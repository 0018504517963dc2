//! A stream on a leased device.
#![allow(unsafe_code)]

use std::sync::Arc;

use anyhow::Result;
use cudarc::driver::{CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr};

use crate::POISON;

/// A stream of its own in a device's primary context, with the affine kernel loaded.
///
/// cudarc's event tracking is off. It would order streams behind a test's back, which hides a
/// missing wait, and its events cannot be used in a stream capture. So a test that shares a
/// buffer between streams orders them itself.
pub struct Cuda {
    /// The stream that every method works on.
    pub stream: Arc<CudaStream>,
    pub(crate) affine: CudaFunction,
}

impl Cuda {
    /// Opens the device at `ordinal`. Under gpugate its context is already warm.
    pub fn new(ordinal: usize) -> Result<Self> {
        let context = CudaContext::new(ordinal)?;
        // SAFETY: no buffer exists yet, and the tests order their own streams.
        unsafe { context.disable_event_tracking() };
        let module = context.load_module(include_str!("../kernels/affine.ptx").into())?;
        // Looking a kernel up loads it. A lazy load at launch would wait for any running kernel.
        Ok(Self { affine: module.load_function("affine")?, stream: context.new_stream()? })
    }

    /// Another stream in the same context, not ordered with this one.
    pub fn sibling(&self) -> Result<Self> {
        Ok(Self { stream: self.context().new_stream()?, affine: self.affine.clone() })
    }

    /// The primary context.
    pub fn context(&self) -> &Arc<CudaContext> {
        self.stream.context()
    }

    /// Copies `values` to the device and waits, so that any stream may use the buffer.
    pub fn upload(&self, values: &[u32]) -> Result<CudaSlice<u32>> {
        let buffer = self.stream.clone_htod(values)?;
        self.stream.synchronize()?;
        Ok(buffer)
    }

    /// A buffer full of [`POISON`].
    pub fn poisoned(&self, len: usize) -> Result<CudaSlice<u32>> {
        self.upload(&vec![POISON; len])
    }

    /// Reads `buffer` once the work queued on this stream is done.
    pub fn download(&self, buffer: &impl DevicePtr<u32>) -> Result<Vec<u32>> {
        let values = self.stream.clone_dtoh(buffer)?;
        self.stream.synchronize()?;
        Ok(values)
    }
}
