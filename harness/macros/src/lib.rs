//! The attribute macros of gpugate.
