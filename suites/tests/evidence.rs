//! Evidence that a test used the GPU. Try these with `--activity`, and with `--sanitizer memcheck`.

use anyhow::Result;
use gpugate::{Gpu, gpu_test};
use gpugate_suites::{Affine, Cuda, assert_same, pattern};

gpugate::main!();

fn compute(gpu: &Gpu, length: usize) -> Result<()> {
    let input = pattern(length, 0);
    let output = Cuda::new(gpu.ordinal())?.compute(Affine::FIRST, &input)?;
    assert_same(&output, &Affine::FIRST.of(&input));
    Ok(())
}

/// `--activity` lists this one, as it launches and copies nothing. That is no failure.
#[gpu_test]
fn a_query_does_no_work(gpu: Gpu) -> Result<()> {
    let (_, total) = Cuda::new(gpu.ordinal())?.context().mem_get_info()?;
    assert_eq!(total as u64, gpu.memory());
    Ok(())
}

/// Many suites give up in this way. Without the marker, that would count as a pass.
#[gpu_test(skip_message = "skipping")]
fn a_test_that_may_give_up_says_so(gpu: Gpu) -> Result<()> {
    if !gpugate::holds!("gpu.sm >= 8.0") {
        println!("this needs Ampere, skipping");
        return Ok(());
    }
    compute(&gpu, 1024)
}

#[gpu_test(skip(
    when = "sanitizer.tool == racecheck",
    reason = "it has no shared memory to check"
))]
fn a_launch_that_ends_in_a_part_of_a_block_stays_in_bounds(gpu: Gpu) -> Result<()> {
    compute(&gpu, (1 << 20) + 1)
}
