//! Managed memory.
//!
//! Where `gpu.concurrent_managed_access` is false, a host that touches managed memory while any
//! kernel runs is killed. That is so on Windows, under WSL and on some Tegra boards, so the gate
//! is the attribute and never the operating system.

use anyhow::Result;
use gpugate::{Gpu, gpu_test, holds};
use gpugate_suites::{Affine, Cuda, Latch, Opened, POISON, assert_same, pattern};

gpugate::main!();
gpugate::mark_module!(requires = "gpu.managed_memory");

/// One page.
const LEN: usize = 1024;

#[gpu_test(
    requires = "gpu.concurrent_managed_access",
    thread_unsafe(reason = "another copy's set-up would wait for this one's latch"),
    timeout = "30s"
)]
fn the_host_and_a_running_kernel_exchange_words(gpu: Gpu) -> Result<()> {
    let mut latch = Latch::managed(&Cuda::new(gpu.ordinal())?)?;
    let held = latch.hold()?;
    assert!(held.is_waiting(), "the host sees what the running kernel wrote");
    assert_eq!(held.open(0x1234_5678)?, Opened::Released { answer: !0x1234_5678 });
    Ok(())
}

#[gpu_test(
    requires = "gpu.concurrent_managed_access",
    thread_unsafe(reason = "another copy's set-up would wait for this one's latch"),
    timeout = "30s"
)]
fn host_writes_while_a_kernel_runs(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let input = pattern(LEN, 0);
    let mut data = cuda.managed(&[POISON; LEN])?;
    let mut latch = Latch::pinned(&cuda)?;

    let held = latch.hold()?;
    data.as_mut_slice()?.copy_from_slice(&input);
    cuda.update(Affine::FIRST, &mut data)?;
    held.release()?;
    assert_same(data.as_slice()?, &Affine::FIRST.of(&input));
    Ok(())
}

/// The pattern that is safe everywhere: the host waits for the whole device before each touch.
#[gpu_test(thread_unsafe(
    when = "!gpu.concurrent_managed_access",
    reason = "another copy's kernel may be running when this one touches its memory"
))]
fn the_host_and_kernels_take_turns(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let mut expected = pattern(LEN, gpu.thread_index());
    let mut data = cuda.managed(&expected)?;
    for _ in 0..3 {
        cuda.update(Affine::FIRST, &mut data)?;
        cuda.context().synchronize()?;
        data.as_mut_slice()?.reverse();
        expected = Affine::FIRST.of(&expected);
        expected.reverse();
    }
    assert_same(data.as_slice()?, &expected);
    Ok(())
}

/// Also safe everywhere, and among threads: memory that belongs to one stream.
#[gpu_test(threads = 4)]
fn attached_memory_waits_only_for_its_own_stream(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let input = pattern(LEN, gpu.thread_index());
    let mut data = cuda.managed_for_stream(&input)?;
    gpu.barrier();
    cuda.update(Affine::FIRST, &mut data)?;
    cuda.stream.synchronize()?;
    assert_same(data.as_slice()?, &Affine::FIRST.of(&input));
    Ok(())
}

#[gpu_test]
fn a_body_picks_the_pattern_that_its_device_allows(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let input = pattern(LEN, gpu.thread_index());
    let mut output = if holds!("gpu.concurrent_managed_access") {
        cuda.managed(&[POISON; LEN])?
    } else {
        cuda.managed_for_stream(&[POISON; LEN])?
    };
    cuda.apply(Affine::SECOND, &cuda.upload(&input)?, &mut output)?;
    cuda.stream.synchronize()?;
    assert_same(output.as_slice()?, &Affine::SECOND.of(&input));
    Ok(())
}
