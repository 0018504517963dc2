//! What the suites under `tests/` share: kernels, known inputs, and safe forms of the driver calls
//! that cudarc and nvml-wrapper lack.

mod context;
mod data;
pub mod gl;
mod latch;
mod launch;
mod managed;
pub mod nvml;
pub mod nvrtc;
mod pool;

pub use context::Cuda;
pub use data::{Affine, POISON, assert_same, pattern};
pub use latch::{Held, Latch, Opened};
pub use launch::{BLOCK, Snippet};
pub use pool::Pool;

use anyhow::{Context, Result};

/// A UUID as bare hex. CUDA, NVML and OpenGL agree on the digits, but not on prefixes or dashes.
pub fn bare_uuid(uuid: &str) -> String {
    uuid.trim_start_matches("GPU-").trim_start_matches("MIG-").replace('-', "").to_lowercase()
}

/// The value of a `static` that loads a library once, or the reason that it did not load.
fn loaded<T, E: std::fmt::Display>(
    library: &'static Result<T, E>,
    name: &str,
) -> Result<&'static T> {
    library
        .as_ref()
        .map_err(|error| anyhow::anyhow!("{error}"))
        .with_context(|| format!("loading {name}"))
}
