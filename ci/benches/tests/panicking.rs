//! The small tests, of which every twentieth has a `#[should_panic]`.

gpugate_benches::tests!(small, "panicking");
