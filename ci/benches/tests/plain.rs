//! Ordinary `#[test]` functions.

gpugate_benches::tests!(small, "plain_small");
gpugate_benches::tests!(slow, "plain_slow");
