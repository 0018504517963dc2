//! The `gpugate` command.

fn main() {}
