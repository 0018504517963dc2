//! OpenGL objects, written and read through CUDA. cudarc has no bindings to register them.
#![allow(unsafe_code)]

use std::ptr::{null, null_mut};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cudarc::driver::sys::{self, CUdeviceptr, CUgraphicsResource, CUmemorytype, CUresult};
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use super::objects::GL_TEXTURE_2D;
use super::{Buffer, Texture};
use crate::Cuda;

type RegisterBuffer = unsafe extern "C" fn(*mut CUgraphicsResource, u32, u32) -> CUresult;
type RegisterImage = unsafe extern "C" fn(*mut CUgraphicsResource, u32, u32, u32) -> CUresult;

/// An OpenGL buffer while CUDA has it.
pub struct MappedBuffer {
    stream: Arc<CudaStream>,
    address: CUdeviceptr,
    len: usize,
}

impl Buffer<'_> {
    /// Lends the buffer to `cuda`'s stream for the work that `work` queues, and waits for it.
    pub fn lend(
        &mut self,
        cuda: &Cuda,
        work: impl FnOnce(&mut MappedBuffer) -> Result<()>,
    ) -> Result<()> {
        cuda.context().bind_to_thread()?;
        let mut resource = null_mut();
        // SAFETY: the type is that of `cudaGL.h`, and both contexts are current.
        unsafe {
            sys::culib().get::<RegisterBuffer>("cuGraphicsGLRegisterBuffer")?(
                &mut resource,
                self.name,
                0,
            )
        }
        .result()
        .context("registering the buffer")?;
        while_mapped(cuda, resource, || {
            let (mut address, mut bytes) = (0, 0);
            // SAFETY: the resource is a mapped buffer.
            unsafe {
                sys::cuGraphicsResourceGetMappedPointer_v2(&mut address, &mut bytes, resource)
            }
            .result()?;
            ensure!(bytes >= self.len * size_of::<u32>(), "CUDA mapped only {bytes} bytes");
            work(&mut MappedBuffer { stream: cuda.stream.clone(), address, len: self.len })
        })
    }
}

impl Texture<'_> {
    /// Overwrites the texture from device memory on `cuda`'s stream, and waits.
    pub fn copy_from(&mut self, cuda: &Cuda, texels: &impl DevicePtr<u32>) -> Result<()> {
        assert_eq!(texels.len(), self.width * self.height, "the sizes differ");
        cuda.context().bind_to_thread()?;
        let mut resource = null_mut();
        // SAFETY: the type is that of `cudaGL.h`, and both contexts are current.
        unsafe {
            sys::culib().get::<RegisterImage>("cuGraphicsGLRegisterImage")?(
                &mut resource,
                self.name,
                GL_TEXTURE_2D,
                0,
            )
        }
        .result()
        .context("registering the texture")?;
        while_mapped(cuda, resource, || {
            let mut array = null_mut();
            // SAFETY: the resource is a mapped texture.
            unsafe { sys::cuGraphicsSubResourceGetMappedArray(&mut array, resource, 0, 0) }
                .result()?;
            let (source, _reading) = texels.device_ptr(&cuda.stream);
            let row = self.width * size_of::<u32>();
            let copy = sys::CUDA_MEMCPY2D {
                srcXInBytes: 0,
                srcY: 0,
                srcMemoryType: CUmemorytype::CU_MEMORYTYPE_DEVICE,
                srcHost: null(),
                srcDevice: source,
                srcArray: null_mut(),
                srcPitch: row,
                dstXInBytes: 0,
                dstY: 0,
                dstMemoryType: CUmemorytype::CU_MEMORYTYPE_ARRAY,
                dstHost: null_mut(),
                dstDevice: 0,
                dstArray: array,
                dstPitch: 0,
                WidthInBytes: row,
                Height: self.height,
            };
            // SAFETY: both sides have `height` rows of `row` bytes, and outlive the copy.
            Ok(unsafe { sys::cuMemcpy2DAsync_v2(&copy, cuda.stream.cu_stream()) }.result()?)
        })
    }
}

/// Maps a newly registered resource around `work`, then unregisters it whatever happened.
fn while_mapped(
    cuda: &Cuda,
    mut resource: CUgraphicsResource,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let stream = cuda.stream.cu_stream();
    let outcome = (|| {
        // SAFETY: the resource is registered, and the stream is live.
        unsafe { sys::cuGraphicsMapResources(1, &mut resource, stream) }.result()?;
        let outcome = work();
        // SAFETY: the resource is mapped, and the stream is live.
        let unmapped = unsafe { sys::cuGraphicsUnmapResources(1, &mut resource, stream) }.result();
        outcome?;
        Ok(unmapped.and_then(|()| cuda.stream.synchronize())?)
    })();
    // SAFETY: the resource is registered, and is not used again.
    let unregistered = unsafe { sys::cuGraphicsUnregisterResource(resource) }.result();
    outcome.and(unregistered.map_err(Into::into))
}

impl DeviceSlice<u32> for MappedBuffer {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }
}

impl DevicePtr<u32> for MappedBuffer {
    fn device_ptr<'a>(&'a self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        (self.address, SyncOnDrop::Sync(None))
    }
}

impl DevicePtrMut<u32> for MappedBuffer {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.device_ptr(stream)
    }
}
