//! Kernel launches.
#![allow(unsafe_code)]

use anyhow::Result;
use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{DevicePtr, DevicePtrMut, LaunchConfig, PushKernelArg};

use crate::{Affine, Cuda};

/// The number of threads in each block.
pub const BLOCK: usize = 256;

/// A few PTX instructions that compute `%y` from `%x`, in the frame of `kernels/map.ptx`.
#[derive(Clone, Copy)]
pub struct Snippet {
    /// The first PTX version that has the instructions.
    pub version: &'static str,
    /// The first architecture that has them.
    pub target: &'static str,
    /// What follows the kernel's parameters, such as a cluster size.
    pub directives: &'static str,
    /// The instructions, with any declarations that they need.
    pub instructions: &'static str,
}

impl Snippet {
    /// Instructions that every GPU has.
    pub const fn new(instructions: &'static str) -> Self {
        Self { version: "7.0", target: "sm_52", directives: "", instructions }
    }

    /// The whole module, for [`Cuda::map`].
    pub fn ptx(self) -> String {
        include_str!("../kernels/map.ptx")
            .replace("$VERSION", self.version)
            .replace("$TARGET", self.target)
            .replace("$DIRECTIVES", self.directives)
            .replace("$INSTRUCTIONS", self.instructions)
    }
}

impl Cuda {
    /// Queues `output[i] = f(input[i])` for the whole of `input`.
    pub fn apply(
        &self,
        f: Affine,
        input: &impl DevicePtr<u32>,
        output: &mut impl DevicePtrMut<u32>,
    ) -> Result<()> {
        assert!(output.len() >= input.len(), "the output is shorter than the input");
        let (from, _reading) = input.device_ptr(&self.stream);
        let (to, _writing) = output.device_ptr_mut(&self.stream);
        self.launch_affine(f, from, to, input.len())
    }

    /// Queues `data[i] = f(data[i])`.
    pub fn update(&self, f: Affine, data: &mut impl DevicePtrMut<u32>) -> Result<()> {
        let len = data.len();
        let (address, _writing) = data.device_ptr_mut(&self.stream);
        self.launch_affine(f, address, address, len)
    }

    /// Uploads `input`, applies `f` into a poisoned buffer, and reads that back.
    pub fn compute(&self, f: Affine, input: &[u32]) -> Result<Vec<u32>> {
        let mut output = self.poisoned(input.len())?;
        self.apply(f, &self.upload(input)?, &mut output)?;
        self.download(&output)
    }

    /// Queues a kernel that goes through a null pointer. No later CUDA call in this process works.
    pub fn fault(&self) -> Result<()> {
        self.launch_affine(Affine::FIRST, 0, 0, 1)
    }

    /// Runs the kernel `map(unsigned *output, const unsigned *input)` of `ptx`, with a thread for
    /// each element, and reads the output back.
    pub fn map(&self, ptx: &str, input: &[u32]) -> Result<Vec<u32>> {
        assert!(input.len().is_multiple_of(BLOCK), "a map kernel has no bounds check");
        let kernel = self.context().load_module(ptx.into())?.load_function("map")?;
        let (from, mut to) = (self.upload(input)?, self.poisoned(input.len())?);
        let mut launch = self.stream.launch_builder(&kernel);
        launch.arg(&mut to).arg(&from);
        // SAFETY: the arguments are those of a map kernel, with an element for each thread.
        unsafe { launch.launch(covering(input.len())) }?;
        self.download(&to)
    }

    fn launch_affine(
        &self,
        f: Affine,
        from: CUdeviceptr,
        to: CUdeviceptr,
        len: usize,
    ) -> Result<()> {
        let count = u32::try_from(len)?;
        let mut launch = self.stream.launch_builder(&self.affine);
        launch.arg(&to).arg(&from).arg(&f.scale).arg(&f.offset).arg(&count);
        // SAFETY: the arguments match `affine.ptx`, which touches `len` elements at each address.
        unsafe { launch.launch(covering(len)) }?;
        Ok(())
    }
}

fn covering(len: usize) -> LaunchConfig {
    LaunchConfig {
        grid_dim: (len.div_ceil(BLOCK) as u32, 1, 1),
        block_dim: (BLOCK as u32, 1, 1),
        shared_mem_bytes: 0,
    }
}
