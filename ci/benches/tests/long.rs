//! Enough small tests to show whether a worker's memory grows.

gpugate::main!();
gpugate_benches::tests!(small, "long");
