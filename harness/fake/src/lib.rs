//! A stand-in for libcuda, NVML and EGL, for gpugate's own tests.
