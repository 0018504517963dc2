//! Device memory: copies and pools.

mod pools;

use anyhow::Result;
use gpugate::{Gpu, gpu_test};
use gpugate_suites::{Affine, Cuda, POISON, assert_same, pattern};
use rstest::rstest;

gpugate::main!();

#[gpu_test(leak_check)]
fn a_copy_on_the_device_is_independent(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let input = pattern(4096, gpu.thread_index());
    let (mut original, mut copy) = (cuda.upload(&input)?, cuda.poisoned(input.len())?);
    cuda.stream.memcpy_dtod(&original, &mut copy)?;
    cuda.update(Affine::FIRST, &mut original)?;

    assert_same(&cuda.download(&copy)?, &input);
    assert_same(&cuda.download(&original)?, &Affine::FIRST.of(&input));
    Ok(())
}

#[gpu_test]
fn a_memset_stays_inside_its_view(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let mut expected = pattern(1024, gpu.thread_index());
    let mut buffer = cuda.upload(&expected)?;
    cuda.stream.memset_zeros(&mut buffer.slice_mut(101..900))?;
    expected[101..900].fill(0);
    assert_same(&cuda.download(&buffer)?, &expected);
    Ok(())
}

#[gpu_test(requires = "gpu.can_map_host_memory")]
fn pinned_memory_carries_data_both_ways(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let input = pattern(4096, gpu.thread_index());
    let (up, mut down) = (cuda.pinned(&input)?, cuda.pinned(&[POISON; 4096])?);
    let mut buffer = cuda.stream.clone_htod(&up)?;
    cuda.update(Affine::FIRST, &mut buffer)?;
    cuda.stream.memcpy_dtoh(&buffer, &mut down)?;
    // With event tracking off, `as_slice` does not wait for the copy.
    cuda.stream.synchronize()?;
    assert_same(down.as_slice()?, &Affine::FIRST.of(&input));
    Ok(())
}

/// Four copies of the large case fit in the memory that it asks for.
#[gpu_test(max_threads = 4)]
#[rstest]
#[case::small(1 << 20)]
#[gpugate::mark(requires = "gpu.memory >= 40GiB", exclusive)]
#[case::past_4_gib(5 << 30)]
fn the_end_of_a_buffer_is_reachable(#[case] bytes: usize) -> Result<()> {
    let gpu = gpugate::gpu();
    let cuda = Cuda::new(gpu.ordinal())?;
    let input = pattern(1024, gpu.thread_index());
    let mut buffer = cuda.stream.alloc_zeros::<u32>(bytes / size_of::<u32>())?;
    let tail = buffer.len() - input.len();
    cuda.apply(Affine::FIRST, &cuda.upload(&input)?, &mut buffer.slice_mut(tail..))?;

    assert_same(&cuda.download(&buffer.slice(tail..))?, &Affine::FIRST.of(&input));
    assert_same(&cuda.download(&buffer.slice(tail - 16..tail))?, &[0; 16]);
    Ok(())
}

#[gpu_test(
    requires = "gpu.memory >= 8GiB && !gpu.integrated && gpu.driver_model != wddm",
    exclusive,
    thread_unsafe(reason = "free memory is counted for the whole device")
)]
fn an_allocation_shows_in_free_memory(gpu: Gpu) -> Result<()> {
    const BYTES: usize = 2 << 30;
    let cuda = Cuda::new(gpu.ordinal())?;
    let (before, _) = cuda.context().mem_get_info()?;
    let _buffer = cuda.stream.alloc_zeros::<u8>(BYTES)?;
    cuda.stream.synchronize()?;
    let (after, _) = cuda.context().mem_get_info()?;

    // Loose, since `exclusive` keeps out other tests but not other programs.
    let taken = before.saturating_sub(after);
    assert!(taken.abs_diff(BYTES) < BYTES / 2, "free memory fell by {taken} bytes");
    Ok(())
}
