//! Ten times as many as in `empty_few.rs`.

gpugate::main!();
gpugate_benches::tests!(empty, "empty_many");
