//! A hardware-aware test harness and capability gate for NVIDIA GPUs.
