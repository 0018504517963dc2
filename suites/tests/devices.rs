//! Tests that use every GPU, or several at once.

use anyhow::Result;
use gpugate::{Gpu, gpu_test};
use gpugate_suites::{Affine, BLOCK, Cuda, Pool, Snippet, assert_same, pattern};

gpugate::main!();

fn open_all(gpu: Gpu) -> Result<Vec<Cuda>> {
    gpu.devices().iter().map(|device| Cuda::new(device.ordinal())).collect()
}

fn open_pair(gpu: Gpu) -> Result<(Cuda, Cuda)> {
    let devices = gpu.devices();
    Ok((Cuda::new(devices[0].ordinal())?, Cuda::new(devices[1].ordinal())?))
}

#[gpu_test(each_gpu)]
fn the_ordinal_leads_to_the_device_that_was_described(gpu: Gpu) -> Result<()> {
    let cuda = Cuda::new(gpu.ordinal())?;
    let (major, minor) = cuda.context().compute_capability()?;
    assert_eq!((major as u32, minor as u32), gpu.sm());
    assert_eq!(cuda.context().name()?, gpu.name());
    assert_eq!(cuda.context().total_mem()? as u64, gpu.memory());
    Ok(())
}

#[gpu_test(gpus = "1..")]
fn work_is_split_over_all_the_gpus(gpu: Gpu) -> Result<()> {
    let devices = open_all(gpu)?;
    let input = pattern(1024 * devices.len(), gpu.thread_index());
    let mut output = Vec::new();
    for (cuda, share) in devices.iter().zip(input.chunks(1024)) {
        output.extend(cuda.compute(Affine::FIRST, share)?);
    }
    assert_same(&output, &Affine::FIRST.of(&input));
    Ok(())
}

/// Without peer access, the driver copies through the host.
#[gpu_test(gpus = "2..", uncovered = "no lane has two GPUs")]
fn a_buffer_visits_every_gpu(gpu: Gpu) -> Result<()> {
    let devices = open_all(gpu)?;
    let mut expected = pattern(4096, gpu.thread_index());
    let mut data = devices[0].upload(&expected)?;
    for cuda in &devices[1..] {
        let mut next = cuda.poisoned(expected.len())?;
        cuda.stream.memcpy_dtod(&data, &mut next)?;
        cuda.update(Affine::FIRST, &mut next)?;
        expected = Affine::FIRST.of(&expected);
        assert_same(&cuda.download(&next)?, &expected);
        data = next;
    }
    Ok(())
}

#[gpu_test(gpus = 2, peers, uncovered = "no lane has two GPUs")]
fn peers_copy_in_both_directions(gpu: Gpu) -> Result<()> {
    let (here, there) = open_pair(gpu)?;
    let input = pattern(4096, gpu.thread_index());
    let (mut near, mut far) = (here.upload(&input)?, there.poisoned(input.len())?);
    there.stream.memcpy_dtod(&near, &mut far)?;
    there.update(Affine::FIRST, &mut far)?;
    here.stream.memcpy_dtod(&far, &mut near)?;
    assert_same(&here.download(&near)?, &Affine::FIRST.of(&input));
    Ok(())
}

#[gpu_test(
    gpus = 2,
    peers,
    requires = "gpu.memory_pools_supported",
    uncovered = "no lane has two GPUs"
)]
fn a_kernel_reads_a_peers_pool(gpu: Gpu) -> Result<()> {
    let (owner, reader) = open_pair(gpu)?;
    let pool = Pool::new(&owner)?;
    pool.share_with(&reader)?;
    let input = pattern(4096, gpu.thread_index());
    let (remote, mut output) = (pool.upload(&input)?, reader.poisoned(input.len())?);
    reader.apply(Affine::FIRST, &remote, &mut output)?;
    assert_same(&reader.download(&output)?, &Affine::FIRST.of(&input));
    Ok(())
}

/// An approximation may differ between models, but not between two of one model.
#[gpu_test(gpus = 2, same_model, uncovered = "no lane has two GPUs")]
fn twins_approximate_alike(gpu: Gpu) -> Result<()> {
    let (first, second) = open_pair(gpu)?;
    let root = Snippet::new(
        ".reg .f32 %f; cvt.rn.f32.u32 %f, %x; sqrt.approx.f32 %f, %f; mov.b32 %y, %f;",
    );
    let input = pattern(4 * BLOCK, gpu.thread_index());
    let roots = first.map(&root.ptx(), &input)?;
    assert_same(&second.map(&root.ptx(), &input)?, &roots);
    for (x, root) in input.into_iter().zip(roots.into_iter().map(f32::from_bits)) {
        assert!((root / (x as f32).sqrt() - 1.0).abs() < 1e-5, "the root of {x} is not {root}");
    }
    Ok(())
}
