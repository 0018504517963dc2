//! A latch kernel holds a stream, so that a test can look at work which has not yet run.

use std::time::Duration;

use anyhow::Result;
use cudarc::driver::sys::CUevent_flags;
use gpugate::{Gpu, gpu_test};
use gpugate_suites::{Affine, Cuda, Latch, Opened, assert_same, pattern};

gpugate::mark_module!(requires = "gpu.can_map_host_memory", timeout = "60s");

#[gpu_test(thread_unsafe(reason = "another copy's set-up would wait for this one's latch"))]
fn an_event_completes_only_after_the_work_before_it(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let mut latch = Latch::pinned(&cuda)?;
    let event = cuda.context().new_event(None)?;

    let held = latch.hold()?;
    event.record(&cuda.stream)?;
    assert!(!event.try_is_complete()?);
    held.release()?;
    assert!(event.try_is_complete()?);
    Ok(())
}

#[gpu_test(thread_unsafe(reason = "another copy's set-up would wait for this one's latch"))]
fn a_stream_waits_for_another_streams_event(gpu: Gpu) -> Result<()> {
    let first = Cuda::new(gpu.ordinal())?;
    let second = first.sibling()?;
    let input = pattern(1024, 0);
    let mut data = first.upload(&input)?;
    let mut latch = Latch::pinned(&first)?;
    let handover = first.context().new_event(None)?;

    let held = latch.hold()?;
    first.update(Affine::FIRST, &mut data)?;
    handover.record(&first.stream)?;
    second.stream.wait(&handover)?;
    second.update(Affine::SECOND, &mut data)?;
    held.release()?;
    assert_same(&second.download(&data)?, &Affine::SECOND.of(&Affine::FIRST.of(&input)));
    Ok(())
}

#[gpu_test(
    requires = "gpu.concurrent_kernels",
    skip(when = "sanitizer", reason = "a sanitizer may run kernels one at a time"),
    thread_unsafe(reason = "another copy's set-up would wait for this one's latch")
)]
fn a_held_stream_does_not_hold_another(gpu: Gpu) -> Result<()> {
    let blocked = Cuda::new(gpu.ordinal())?;
    let free = blocked.sibling()?;
    let input = pattern(1024, 0);
    let mut data = free.upload(&input)?;
    let mut latch = Latch::pinned(&blocked)?;

    let held = latch.hold()?;
    free.update(Affine::FIRST, &mut data)?;
    free.stream.synchronize()?;
    held.release()?;
    assert_same(&free.download(&data)?, &Affine::FIRST.of(&input));
    Ok(())
}

/// Latches can share a process if no thread sets up or tears down while one is held.
#[gpu_test(threads = 4)]
fn each_thread_opens_its_own_latch(gpu: Gpu) -> Result<()> {
    let mut latch = Latch::pinned(&Cuda::new(gpu.ordinal())?)?;
    let key = 100 + gpu.thread_index() as u32;
    gpu.barrier();
    let opened = latch.hold()?.open(key)?;
    gpu.barrier();
    assert_eq!(opened, Opened::Released { answer: !key });
    Ok(())
}

#[gpu_test]
fn a_forgotten_latch_expires_on_the_gpus_clock(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let mut latch = Latch::pinned(&cuda)?;
    let timed = Some(CUevent_flags::CU_EVENT_DEFAULT);

    let start = cuda.stream.record_event(timed)?;
    let held = latch.queue(Duration::from_millis(20))?;
    let end = cuda.stream.record_event(timed)?;
    assert_eq!(held.wait()?, Opened::Expired);
    // Only a lower bound holds on a busy machine.
    let elapsed = start.elapsed_ms(&end)?;
    assert!(elapsed >= 18.0, "the events are only {elapsed} ms apart");
    Ok(())
}
