//! The tests of `plain.rs`, under gpugate.

gpugate::main!();
gpugate_benches::tests!(small, "gated_small");
gpugate_benches::tests!(slow, "gated_slow");
