//! CUDA C++ that is compiled while the test runs.

use anyhow::Result;
use gpugate::{Gpu, gpu_test};
use gpugate_suites::nvrtc::compile;
use gpugate_suites::{BLOCK, Cuda, assert_same, pattern};
use rstest::rstest;

use crate::cuda;

gpugate::mark_module!(requires = "lib.nvrtc");

const ROTATE: &str = r#"
    template <int Bits> __device__ unsigned rotate(unsigned x) {
        return x << Bits | x >> (32 - Bits);
    }
    extern "C" __global__ void map(unsigned *output, const unsigned *input) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        output[i] = rotate<BITS>(input[i]);
    }"#;

const HISTOGRAM: &str = r#"
    extern "C" __global__ void map(unsigned *output, const unsigned *input) {
        __shared__ unsigned counts[256];
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        counts[threadIdx.x] = 0;
        __syncthreads();
        atomicAdd(&counts[input[i] >> 24], 1);
        __syncthreads();
        output[i] = counts[threadIdx.x];
    }"#;

#[gpu_test(requires = "custom.runs_nvrtc_ptx")]
#[rstest]
fn a_definition_reaches_a_template(cuda: Cuda, #[values(1, 13)] bits: u32) -> Result<()> {
    let ptx = compile(ROTATE, &[&format!("-DBITS={bits}")])?;
    let input = pattern(2 * BLOCK, 0);
    let expected: Vec<_> = input.iter().map(|x| x.rotate_left(bits)).collect();
    assert_same(&cuda.map(&ptx, &input)?, &expected);
    Ok(())
}

#[gpu_test(requires = "custom.runs_nvrtc_ptx")]
fn atomics_build_a_histogram(gpu: Gpu) -> Result<()> {
    let input = pattern(BLOCK, gpu.thread_index());
    let mut expected = [0; BLOCK];
    for x in &input {
        expected[(x >> 24) as usize] += 1;
    }
    assert_same(&Cuda::new(gpu.ordinal())?.map(&compile(HISTOGRAM, &[])?, &input)?, &expected);
    Ok(())
}

#[gpu_test]
#[should_panic(expected = "BITS")]
fn a_compile_error_names_what_is_undefined() {
    compile(ROTATE, &[]).unwrap();
}
