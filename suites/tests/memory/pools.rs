//! Stream-ordered pools. `skiplists/mcdm.toml` excuses one way in which these fail on Windows.
//!
//! Each pool reserves a large range of addresses, so a test that makes one has four copies at most.

use anyhow::Result;
use gpugate::{Gpu, gpu_test};
use gpugate_suites::{Affine, Cuda, Pool, assert_same, pattern};

gpugate::mark_module!(requires = "gpu.memory_pools_supported");

const LEN: usize = 1 << 16;
const BYTES: u64 = (LEN * size_of::<u32>()) as u64;

#[gpu_test(leak_check, max_threads = 4)]
fn a_kernel_works_in_pool_memory(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let pool = Pool::new(&cuda)?;
    let input = pattern(LEN, gpu.thread_index());
    let mut buffer = pool.upload(&input)?;
    cuda.update(Affine::FIRST, &mut buffer)?;
    assert_same(&cuda.download(&buffer)?, &Affine::FIRST.of(&input));
    Ok(())
}

#[gpu_test(threads = 4)]
fn each_pool_counts_only_its_own_buffers(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let pool = Pool::new(&cuda)?;
    let share = gpu.thread_index() + 1;
    let buffer = pool.upload(&pattern(share * LEN, share))?;
    gpu.barrier();
    assert_eq!(pool.used()?, share as u64 * BYTES);
    gpu.barrier();
    drop(buffer);
    assert_eq!(pool.used()?, 0);
    Ok(())
}

#[gpu_test(max_threads = 4)]
fn a_pool_keeps_freed_memory_until_it_is_trimmed(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let pool = Pool::new(&cuda)?;
    drop(pool.upload(&pattern(LEN, 0))?);
    assert!(pool.reserved()? >= BYTES);
    pool.trim()?;
    assert_eq!(pool.reserved()?, 0);
    Ok(())
}

#[gpu_test(thread_unsafe(reason = "the default pool's counters cover the whole process"))]
fn the_default_pool_counts_a_buffer(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let pool = Pool::default_of(&cuda)?;
    let before = pool.used()?;
    let buffer = cuda.poisoned(LEN)?;
    assert_eq!(pool.used()?, before + BYTES);
    drop(buffer);
    assert_eq!(pool.used()?, before);
    Ok(())
}

#[gpu_test(threads = 8)]
fn threads_never_get_each_others_memory(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    for round in 0..16 {
        let input = pattern(1024, round * gpu.thread_count() + gpu.thread_index());
        let mut buffer = cuda.upload(&input)?;
        cuda.update(Affine::FIRST, &mut buffer)?;
        gpu.barrier();
        assert_same(&cuda.download(&buffer)?, &Affine::FIRST.of(&input));
    }
    Ok(())
}
