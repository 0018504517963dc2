//! What gpugate needs from the system: processes, GPU leases, lists and records.
