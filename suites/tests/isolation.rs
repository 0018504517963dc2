//! Tests that spoil their process on purpose. No other test notices.

use anyhow::Result;
use cudarc::driver::DriverError;
use cudarc::driver::sys::{CUlimit, CUresult};
use gpugate::{Gpu, gpu_test};
use gpugate_suites::{Affine, Cuda, assert_same, pattern};

gpugate::main!();

#[gpu_test(expect_fault, thread_unsafe(reason = "one copy's fault fails every other copy's calls"))]
fn an_illegal_address_is_sticky(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let bystander = cuda.sibling()?;
    cuda.fault()?;

    let illegal = Err(DriverError(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS));
    assert_eq!(cuda.stream.synchronize(), illegal);
    assert_eq!(bystander.stream.alloc_zeros::<u32>(1).map(drop), illegal);
    Ok(())
}

#[gpu_test(
    isolated,
    thread_unsafe(reason = "a limit belongs to the context, which the copies share")
)]
fn a_context_limit_can_be_raised(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let heap = CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE;
    let raised = 4 * cuda.context().get_limit(heap)?;
    cuda.context().set_limit(heap, raised)?;
    assert_eq!(cuda.context().get_limit(heap)?, raised);

    let input = pattern(1024, 0);
    assert_same(&cuda.compute(Affine::FIRST, &input)?, &Affine::FIRST.of(&input));
    Ok(())
}
