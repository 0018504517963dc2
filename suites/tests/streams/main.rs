//! Streams, events and graphs, alone and among threads.

mod graphs;
mod latch;

use std::future::poll_fn;
use std::task::Poll;

use anyhow::Result;
use cudarc::driver::{CudaEvent, DriverError};
use gpugate::{Gpu, gpu_test};
use gpugate_suites::{Affine, Cuda, assert_same, pattern};

gpugate::main!();

#[gpu_test]
fn a_stream_runs_its_work_in_order(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let mut expected = pattern(1024, gpu.thread_index());
    let mut data = cuda.upload(&expected)?;
    for offset in 1..=32 {
        let step = Affine { scale: 3, offset };
        cuda.update(step, &mut data)?;
        expected = step.of(&expected);
    }
    assert_same(&cuda.download(&data)?, &expected);
    Ok(())
}

#[gpu_test(threads = 8)]
fn every_thread_starts_with_the_context_current(gpu: Gpu) -> Result<()> {
    let current = cudarc::driver::result::ctx::get_current()?;
    let cuda = Cuda::new(gpu.ordinal())?;
    assert_eq!(current, Some(cuda.context().cu_ctx()));

    let input = pattern(4096, gpu.thread_index());
    gpu.barrier();
    assert_same(&cuda.compute(Affine::FIRST, &input)?, &Affine::FIRST.of(&input));
    Ok(())
}

#[gpu_test]
fn events_pass_a_buffer_between_streams(gpu: Gpu) -> Result<()> {
    let ping = Cuda::new(gpu.ordinal())?;
    let pong = ping.sibling()?;
    let mut expected = pattern(4096, gpu.thread_index());
    let mut data = ping.upload(&expected)?;
    for _ in 0..8 {
        ping.update(Affine::FIRST, &mut data)?;
        pong.stream.wait(&ping.stream.record_event(None)?)?;
        pong.update(Affine::SECOND, &mut data)?;
        ping.stream.wait(&pong.stream.record_event(None)?)?;
        expected = Affine::SECOND.of(&Affine::FIRST.of(&expected));
    }
    assert_same(&ping.download(&data)?, &expected);
    Ok(())
}

async fn completion(event: CudaEvent) -> Result<(), DriverError> {
    poll_fn(|task| match event.try_is_complete() {
        Ok(false) => {
            task.waker().wake_by_ref();
            Poll::Pending
        }
        done => Poll::Ready(done.map(drop)),
    })
    .await
}

#[gpu_test(timeout = "30s")]
async fn an_async_body_awaits_an_event(gpu: Gpu) -> Result<()> {
    let writer = Cuda::new(gpu.ordinal())?;
    let reader = writer.sibling()?;
    let input = pattern(1 << 16, gpu.thread_index());
    let mut data = writer.upload(&input)?;
    writer.update(Affine::FIRST, &mut data)?;
    completion(writer.stream.record_event(None)?).await?;
    assert_same(&reader.download(&data)?, &Affine::FIRST.of(&input));
    Ok(())
}
