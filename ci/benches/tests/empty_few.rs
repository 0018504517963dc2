//! Tests that need no GPU and do nothing.

gpugate::main!();
gpugate_benches::tests!(empty, "empty_few");
