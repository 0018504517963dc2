//! GPU tests. Run them with `gpugate run`, `cargo nextest run` or `cargo test`.

use gpugate::{Gpu, gpu_test};

gpugate::main!();

// This is skipped, with the reason, on a machine that has no such GPU. `gpugate facts` lists what
// a condition can ask for.
#[gpu_test(requires = "gpu.sm >= 5.0")]
fn has_memory(gpu: Gpu) {
    assert!(gpu.memory() > 0);
}
