//! The test bodies, shared by gpugate and its Rust peers. `test_small.py` is the same for pytest.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, fs, thread};

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg, result, sys};

/// 16 KiB.
const LEN: u32 = 4096;

/// Keeps the context alive between tests, as a well-tuned suite in one process would.
static KEPT: OnceLock<Arc<CudaContext>> = OnceLock::new();

/// Includes a group of tests from `build.rs` as a module.
#[macro_export]
macro_rules! tests {
    ($module:ident, $file:literal) => {
        mod $module {
            include!(concat!(env!("OUT_DIR"), "/", $file, ".rs"));
        }
    };
}

/// A stream, a PTX module, 16 KiB up, one launch, and the result read back and checked.
/// With `BENCH_FAIL_EVERY=N`, every Nth test then fails.
pub fn small(index: u32) {
    let context = CudaContext::new(0).unwrap();
    KEPT.get_or_init(|| set_up(&context));
    let stream = context.new_stream().unwrap();
    let module =
        context.load_module(include_str!("../../../suites/kernels/affine.ptx").into()).unwrap();
    let kernel = module.load_function("affine").unwrap();

    // With a scale of 1 the answer is another range, which neither language is slow to make.
    let (scale, offset) = (1_u32, index + 1);
    let data = stream.clone_htod(&Vec::from_iter(1..LEN + 1)).unwrap();
    let mut launch = stream.launch_builder(&kernel);
    launch.arg(&data).arg(&data).arg(&scale).arg(&offset).arg(&LEN);
    // SAFETY: the arguments match the kernel, and each thread reads and writes its own element.
    unsafe { launch.launch(LaunchConfig::for_num_elems(LEN)) }.unwrap();
    let output = stream.clone_dtoh(&data).unwrap();
    stream.synchronize().unwrap();
    assert!(output == Vec::from_iter(1 + offset..LEN + 1 + offset), "wrong result");

    if let Ok(every) = env::var("BENCH_FAIL_EVERY") {
        assert!(!index.is_multiple_of(every.parse().unwrap()), "failing on purpose");
    }
}

/// Does once what the runtime that `BENCH_HABIT` names would do on its first use.
fn set_up(context: &Arc<CudaContext>) -> Arc<CudaContext> {
    let poll = || {
        loop {
            thread::sleep(Duration::from_micros(150));
        }
    };
    match env::var("BENCH_HABIT").as_deref() {
        Ok("thread") => drop(thread::spawn(poll)),
        // SAFETY: the memory is never read.
        Ok("cache") => _ = unsafe { result::malloc_sync(2 << 30) }.unwrap(),
        // SAFETY: the pool is the driver's, and this attribute takes 64 bits.
        Ok("threshold") => unsafe {
            let (mut pool, mut threshold) = (std::ptr::null_mut(), u64::MAX);
            let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            sys::cuDeviceGetDefaultMemPool(&mut pool, context.cu_device()).result().unwrap();
            sys::cuMemPoolSetAttribute(pool, attribute, (&raw mut threshold).cast())
                .result()
                .unwrap();
        },
        // SAFETY: no other test runs in this process meanwhile.
        Ok("variable") => unsafe { env::set_var("RUST_LOG", "warn") },
        _ => {}
    }
    context.clone()
}

/// The small test, then a second on the host.
pub fn slow(index: u32) {
    small(index);
    thread::sleep(Duration::from_secs(1));
}

/// The small test. Every sixth then holds memory for a second: of each ten of those, one holds 60% of
/// the device, three hold 25% and six hold 5%.
pub fn greedy(index: u32) {
    small(index);
    if index.is_multiple_of(6) {
        let percent = [60, 5, 25, 5, 5, 25, 5, 5, 25, 5][index as usize / 6 % 10];
        let (_, total) = KEPT.get().unwrap().mem_get_info().unwrap();
        // SAFETY: the memory is never read.
        let memory = unsafe { result::malloc_sync(total / 100 * percent) }.unwrap();
        thread::sleep(Duration::from_secs(1));
        // SAFETY: no kernel has been given it.
        unsafe { result::free_sync(memory) }.unwrap();
    }
}

/// The small test. Every tenth call in a process also prints that process's memory.
pub fn sampled(index: u32) {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    small(index);
    let calls = CALLS.fetch_add(1, Ordering::Relaxed) + 1;
    if calls.is_multiple_of(10) {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let host = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap().trim();
        let (free, total) = KEPT.get().unwrap().mem_get_info().unwrap();
        println!("sample: {calls} tests, host {host}, device {} kB", (total - free) / 1024);
    }
}

/// Nothing, so that only the harness is timed.
pub fn empty(_index: u32) {}
