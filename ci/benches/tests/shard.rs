//! One binary's share of the small tests. The driver makes copies of it.

gpugate::main!();
gpugate_benches::tests!(small, "shard");
