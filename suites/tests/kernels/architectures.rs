//! One instruction from each generation. A GPU runs those up to its own, and skips the rest.

use anyhow::Result;
use gpugate::gpu_test;
use gpugate_suites::{BLOCK, Cuda, Snippet, assert_same, pattern};

const WARP: usize = 32;

/// Checks that thread `i` of the kernel gives `expected(input, i)`.
fn check(kernel: Snippet, expected: impl Fn(&[u32], usize) -> u32) -> Result<()> {
    let gpu = gpugate::gpu();
    let input = pattern(4 * BLOCK, gpu.thread_index());
    let expected: Vec<_> = (0..input.len()).map(|i| expected(&input, i)).collect();
    assert_same(&Cuda::new(gpu.ordinal())?.map(&kernel.ptx(), &input)?, &expected);
    Ok(())
}

fn warp_of(input: &[u32], i: usize) -> &[u32] {
    &input[i / WARP * WARP..][..WARP]
}

#[gpu_test]
fn a_shuffle_swaps_neighbours() -> Result<()> {
    check(Snippet::new("shfl.sync.bfly.b32 %y, %x, 1, 31, 0xffffffff;"), |input, i| input[i ^ 1])
}

#[gpu_test(requires = "gpu.sm >= 6.1")]
fn pascal_takes_a_dot_product_of_bytes() -> Result<()> {
    let kernel = Snippet { target: "sm_61", ..Snippet::new("dp4a.u32.u32 %y, %x, %x, 7;") };
    check(kernel, |input, i| {
        7 + input[i].to_le_bytes().map(|byte| u32::from(byte).pow(2)).iter().sum::<u32>()
    })
}

#[gpu_test(requires = "gpu.sm >= 7.0")]
fn volta_finds_the_lanes_with_equal_values() -> Result<()> {
    let instructions = "shr.u32 %y, %x, 30; match.any.sync.b32 %y, %y, 0xffffffff;";
    check(Snippet { target: "sm_70", ..Snippet::new(instructions) }, |input, i| {
        let lanes = warp_of(input, i).iter().enumerate();
        lanes.map(|(lane, x)| u32::from(x >> 30 == input[i] >> 30) << lane).sum()
    })
}

#[gpu_test(requires = "gpu.sm >= 8.0")]
fn ampere_sums_a_warp_in_one_instruction() -> Result<()> {
    let kernel =
        Snippet { target: "sm_80", ..Snippet::new("redux.sync.add.u32 %y, %x, 0xffffffff;") };
    check(kernel, |input, i| warp_of(input, i).iter().fold(0, |sum, x| x.wrapping_add(sum)))
}

#[gpu_test(requires = "gpu.sm >= 9.0 && gpu.cluster_launch")]
fn hopper_reads_another_blocks_shared_memory() -> Result<()> {
    let kernel = Snippet {
        version: "7.8",
        target: "sm_90",
        directives: ".explicitcluster .reqnctapercluster 2, 1, 1",
        instructions: "
            .shared .align 4 .b32 tile[256];
            .reg .b32 %slot, %other;
            mov.u32 %slot, tile;
            mad.lo.u32 %slot, %thread, 4, %slot;
            st.shared.u32 [%slot], %x;
            barrier.cluster.arrive;
            barrier.cluster.wait;
            mov.u32 %other, %cluster_ctarank;
            xor.b32 %other, %other, 1;
            mapa.shared::cluster.u32 %slot, %slot, %other;
            ld.shared::cluster.u32 %y, [%slot];
            barrier.cluster.arrive;
            barrier.cluster.wait;",
    };
    check(kernel, |input, i| input[i ^ BLOCK])
}

#[gpu_test(requires = "gpu.sm >= 10.0", uncovered = "no lane has a Blackwell GPU")]
fn blackwell_adds_two_floats_at_once() -> Result<()> {
    let kernel = Snippet {
        version: "8.6",
        target: "sm_100",
        directives: "",
        instructions: "
            .reg .f32 %low, %high;
            .reg .b64 %pair;
            and.b32 %y, %x, 0xffff;
            cvt.rn.f32.u32 %low, %y;
            shr.u32 %y, %x, 16;
            cvt.rn.f32.u32 %high, %y;
            mov.b64 %pair, {%low, %high};
            add.rn.f32x2 %pair, %pair, %pair;
            mov.b64 {%low, %high}, %pair;
            add.rn.f32 %low, %low, %high;
            cvt.rzi.u32.f32 %y, %low;",
    };
    check(kernel, |input, i| 2 * ((input[i] & 0xffff) + (input[i] >> 16)))
}
