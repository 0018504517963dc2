//! Small tests, of which every sixth also holds much of the device's memory for a second.

gpugate_benches::tests!(small, "greedy");
