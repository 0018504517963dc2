//! CUDA and OpenGL share objects, on the EGL device that is the leased GPU.

use anyhow::{Context, Result};
use gpugate::{Gpu, gpu_test};
use gpugate_suites::gl::{Buffer, Gl, Texture};
use gpugate_suites::{Affine, Cuda, POISON, assert_same, bare_uuid, pattern};
use rstest::rstest;

gpugate::main!();
gpugate::mark_module!(
    requires = "gpu.egl",
    thread_unsafe(reason = "the copies' OpenGL contexts would share one EGL display")
);

/// There is no falling back to EGL device 0, which may be another GPU or a software renderer.
fn open(gpu: Gpu) -> Result<(Gl, Cuda)> {
    let index = gpu.egl_index().context("no EGL device is this GPU")?;
    Ok((Gl::new(index)?, Cuda::new(gpu.ordinal())?))
}

#[gpu_test(each_gpu)]
fn opengl_runs_on_the_leased_gpu(gpu: Gpu) -> Result<()> {
    let (gl, _) = open(gpu)?;
    assert_eq!(gl.device_uuid()?, bare_uuid(gpu.uuid()));
    Ok(())
}

#[gpu_test]
#[rstest]
#[case::square(128, 128)]
#[case::wide(256, 3)]
fn cuda_writes_a_texture(#[case] width: usize, #[case] height: usize) -> Result<()> {
    let (gl, cuda) = open(gpugate::gpu())?;
    let input = pattern(width * height, 0);
    let mut texture = Texture::new(&gl, width, &vec![POISON; input.len()])?;

    let mut texels = cuda.upload(&input)?;
    cuda.update(Affine::FIRST, &mut texels)?;
    texture.copy_from(&cuda, &texels)?;
    assert_same(&texture.read()?, &Affine::FIRST.of(&input));
    Ok(())
}

#[gpu_test]
fn a_kernel_writes_a_buffer(gpu: Gpu) -> Result<()> {
    let (gl, cuda) = open(gpu)?;
    let input = pattern(4096, 0);
    let from = cuda.upload(&input)?;
    let mut buffer = Buffer::new(&gl, &[POISON; 4096])?;
    buffer.lend(&cuda, |mapped| cuda.apply(Affine::FIRST, &from, mapped))?;
    assert_same(&buffer.read()?, &Affine::FIRST.of(&input));
    Ok(())
}

#[gpu_test]
fn a_kernel_reads_what_opengl_wrote(gpu: Gpu) -> Result<()> {
    let (gl, cuda) = open(gpu)?;
    let input = pattern(4096, 0);
    let mut output = cuda.poisoned(input.len())?;
    Buffer::new(&gl, &input)?
        .lend(&cuda, |mapped| cuda.apply(Affine::SECOND, mapped, &mut output))?;
    assert_same(&cuda.download(&output)?, &Affine::SECOND.of(&input));
    Ok(())
}
