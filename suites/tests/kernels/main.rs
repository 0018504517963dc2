//! Kernels: launch sizes, instructions by architecture, and run-time compilation.

mod architectures;
mod nvrtc;

use anyhow::Result;
use gpugate::{Gpu, gpu_test};
use gpugate_suites::{Affine, BLOCK, Cuda, POISON, Snippet, assert_same, pattern};
use rstest::{fixture, rstest};

gpugate::main!();

/// A fixture reaches the leased device through `gpugate::gpu()`.
#[fixture]
fn cuda() -> Cuda {
    Cuda::new(gpugate::gpu().ordinal()).expect("the leased device opens")
}

#[gpu_test]
fn a_kernel_computes_what_the_host_does(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let input = pattern(4096, gpu.thread_index());
    assert_same(&cuda.compute(Affine::FIRST, &input)?, &Affine::FIRST.of(&input));
    Ok(())
}

#[gpu_test]
#[rstest]
#[case::one_thread(1)]
#[case::part_of_a_block(BLOCK - 1)]
#[case::one_block(BLOCK)]
#[case::one_over(BLOCK + 1)]
fn a_kernel_stops_at_the_end_of_its_input(cuda: Cuda, #[case] len: usize) -> Result<()> {
    let input = pattern(len, 0);
    let mut output = cuda.poisoned(len + BLOCK)?;
    cuda.apply(Affine::FIRST, &cuda.upload(&input)?, &mut output)?;

    let output = cuda.download(&output)?;
    assert_same(&output[..len], &Affine::FIRST.of(&input));
    assert_same(&output[len..], &[POISON; BLOCK]);
    Ok(())
}

#[gpu_test]
#[rstest]
fn arithmetic_wraps(
    cuda: Cuda,
    #[values(2, u32::MAX)] scale: u32,
    #[values(1, u32::MAX)] offset: u32,
) -> Result<()> {
    let (f, input) = (Affine { scale, offset }, pattern(1000, 0));
    assert_same(&cuda.compute(f, &input)?, &f.of(&input));
    Ok(())
}

#[gpu_test]
fn a_grid_may_outnumber_the_multiprocessors(gpu: Gpu) -> Result<()> {
    let multiprocessors = gpu.fact("gpu.multiprocessor_count").and_then(|count| count.as_int());
    let blocks = 16 * usize::try_from(multiprocessors.expect("every GPU has the attribute"))?;
    let input = pattern(blocks * BLOCK, gpu.thread_index());
    let output = Cuda::new(gpu.ordinal())?.compute(Affine::SECOND, &input)?;
    assert_same(&output, &Affine::SECOND.of(&input));
    Ok(())
}

#[gpu_test]
#[rstest]
fn shared_memory_reverses_each_block(cuda: Cuda) -> Result<()> {
    let reverse = Snippet::new(
        ".shared .align 4 .b32 tile[256];
         .reg .b32 %slot;
         mov.u32 %slot, tile;
         mad.lo.u32 %slot, %thread, 4, %slot;
         st.shared.u32 [%slot], %x;
         bar.sync 0;
         xor.b32 %y, %thread, 255;
         mov.u32 %slot, tile;
         mad.lo.u32 %slot, %y, 4, %slot;
         ld.shared.u32 %y, [%slot];",
    );
    let input = pattern(4 * BLOCK, 0);
    let expected: Vec<_> =
        input.chunks(BLOCK).flat_map(|block| block.iter().rev().copied()).collect();
    assert_same(&cuda.map(&reverse.ptx(), &input)?, &expected);
    Ok(())
}
