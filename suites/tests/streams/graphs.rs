//! Graphs made by stream capture.

use anyhow::{Context, Result};
use cudarc::driver::CudaGraph;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use gpugate::{Gpu, gpu_test};
use gpugate_suites::{Affine, Cuda, POISON, assert_same, pattern};

/// Records what `work` queues on the stream, without running it.
///
/// A call that waits for the whole device spoils a capture on any thread. The barriers keep every
/// copy's set-up and tear-down away from the captures.
fn capture(gpu: Gpu, cuda: &Cuda, work: impl FnOnce() -> Result<()>) -> Result<CudaGraph> {
    gpu.barrier();
    cuda.stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    let queued = work();
    let graph = cuda.stream.end_capture(CUgraphInstantiate_flags(0));
    gpu.barrier();
    queued?;
    graph?.context("the capture gave no graph")
}

#[gpu_test]
fn captured_work_runs_only_when_launched(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let input = pattern(1024, gpu.thread_index());
    let (from, mut to) = (cuda.upload(&input)?, cuda.poisoned(1024)?);
    let graph = capture(gpu, &cuda, || cuda.apply(Affine::FIRST, &from, &mut to))?;

    assert_same(&cuda.download(&to)?, &[POISON; 1024]);
    graph.launch()?;
    assert_same(&cuda.download(&to)?, &Affine::FIRST.of(&input));
    Ok(())
}

#[gpu_test]
fn each_launch_sees_the_last_ones_result(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let mut expected = pattern(1024, gpu.thread_index());
    let mut data = cuda.upload(&expected)?;
    let graph = capture(gpu, &cuda, || {
        cuda.update(Affine::FIRST, &mut data)?;
        cuda.update(Affine::SECOND, &mut data)
    })?;

    for _ in 0..5 {
        graph.launch()?;
        expected = Affine::SECOND.of(&Affine::FIRST.of(&expected));
    }
    assert_same(&cuda.download(&data)?, &expected);
    Ok(())
}

#[gpu_test]
fn a_graph_forks_and_joins(gpu: Gpu) -> Result<()> {
    let main = Cuda::new(gpu.ordinal())?;
    let side = main.sibling()?;
    let input = pattern(1024, gpu.thread_index());
    let mut data = main.upload(&input)?;
    let (fork, join) = (main.context().new_event(None)?, main.context().new_event(None)?);
    let graph = capture(gpu, &main, || {
        fork.record(&main.stream)?;
        side.stream.wait(&fork)?;
        main.update(Affine::FIRST, &mut data.slice_mut(..512))?;
        side.update(Affine::SECOND, &mut data.slice_mut(512..))?;
        join.record(&side.stream)?;
        main.stream.wait(&join)?;
        main.update(Affine::FIRST, &mut data)
    })?;

    graph.launch()?;
    let halves = [Affine::FIRST.of(&input[..512]), Affine::SECOND.of(&input[512..])].concat();
    assert_same(&main.download(&data)?, &Affine::FIRST.of(&halves));
    Ok(())
}
