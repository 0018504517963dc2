//! The floor for any probe: a process that only calls `cuInit`.

fn main() {
    cudarc::driver::result::init().unwrap();
}
