//! Fake machines and scratch projects for gpugate's own tests.
