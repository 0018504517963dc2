//! A hardware-aware test harness for NVIDIA GPUs.
//!
//! One suite runs on a laptop, an H100, a MIG slice and a Jetson. On each it runs what that
//! machine can run, says why it skipped the rest, and holds known bugs to account. Bodies run in
//! warm worker processes, so a fault fails one test and a context is paid for once.
//!
//! ```no_run
//! // tests/gpu.rs, with `harness = false` in Cargo.toml
//! use gpugate::{Gpu, gpu_test};
//!
//! gpugate::main!();
//! # #[cfg(any())] fn main() {} // Keeps rustdoc from wrapping the example in a function.
//!
//! #[gpu_test(requires = "gpu.sm >= 8.0", timeout = "30s")]
//! fn has_memory(gpu: Gpu) {
//!     assert!(gpu.memory() > 0);
//! }
//! ```
//!
//! Run it with `cargo nextest run` or `cargo test`. [`gpu_test`] lists the markers.

mod body;
mod device;
mod entry;
mod gpu;
mod in_process;
mod leased;
mod process_state;
mod registry;
mod worker;

pub use device::Device;
pub use gpu::{Gpu, gpu};
pub use gpugate_capabilities::Value;

/// Defines `custom.NAME`, a fact that can only be learnt by trying.
///
/// The function runs once for each run and device, in a process of its own, while tests are
/// listed, and only if a condition names it. Without a [`Gpu`] parameter it is a fact of the host.
/// An error, a panic, a crash or a hang leaves it undecided, which fails the tests that need it.
///
/// ```no_run
/// #[gpugate::fact]
/// fn roomy(gpu: gpugate::Gpu) -> std::io::Result<bool> {
///     Ok(gpu.memory() > 8 << 30)
/// }
///
/// #[gpugate::gpu_test(requires = "custom.roomy")]
/// fn large_copy() {}
/// ```
pub use gpugate_macros::fact;
/// Marks a function as a GPU test.
///
/// The function may take a [`Gpu`], be `async`, return a `Result`, and carry `#[ignore]`,
/// `#[should_panic]` or `#[tokio::test]`. With rstest, this attribute goes above `#[rstest]`.
///
/// | Marker | Meaning |
/// |---|---|
/// | `requires = "COND"` | Skip unless some device satisfies COND; run on one that does |
/// | `gpus = N`, `gpus = "2.."` | Devices needed. Default 1; a range takes all that qualify |
/// | `peers`, `same_model` | The devices must reach each other's memory, or be of one model |
/// | `each_gpu` | Run on each device that qualifies, in turn |
/// | `skip(when, reason, bug)` | Do not run |
/// | `xfail(when, bug, matches, outcome, strict)` | Expect a failure; a pass fails the run |
/// | `flaky(when, bug, matches, attempts)` | Retry a matching failure in a fresh process |
/// | `threads = N`, `max_threads = N` | Run N copies at once; cap the copies |
/// | `thread_unsafe(when, reason)` | One copy only |
/// | `exclusive` | No other gpugate test has the device meanwhile |
/// | `isolated` | A fresh process for this test alone |
/// | `expect_fault` | The body faults the device on purpose, and must |
/// | `timeout = "30s"` | Kill and fail after that long |
/// | `leak_check` | Fail if device memory stays allocated |
/// | `uncovered = "reason"` | It is known that no lane runs this test |
///
/// Conditions are checked at compile time:
///
/// ```compile_fail
/// #[gpugate::gpu_test(requires = "gpu.sm >= 90")] // did you mean `9.0`?
/// fn hopper() {}
/// ```
pub use gpugate_macros::gpu_test;
/// Whether a condition holds on the test's device. If that is undecided, the test fails.
///
/// ```no_run
/// let pages = if gpugate::holds!("gpu.concurrent_managed_access") { 4 } else { 1 };
/// ```
pub use gpugate_macros::holds;
/// Adds markers to a test, or to the rstest case below it.
///
/// ```no_run
/// #[gpugate::gpu_test]
/// #[gpugate::mark(exclusive)]
/// fn fills_the_device() {}
/// ```
pub use gpugate_macros::mark;
/// Adds markers to every test in this module and below it.
///
/// ```no_run
/// gpugate::mark_module!(requires = "gpu.memory_pools_supported");
/// ```
pub use gpugate_macros::mark_module;
/// Marks a function as a test that needs no GPU: the same as `#[gpu_test(gpus = 0)]`.
pub use gpugate_macros::test;

/// Writes the `main` of a test target that has `harness = false`.
///
/// Cargo drops a bare `#[test]` from such a target without a word, so this makes one a compile
/// error ("`test` is ambiguous"). Write [`#[gpugate::test]`](macro@test) in its place, or let
/// gpugate take them all over:
///
/// ```no_run
/// #[macro_use(test)]
/// extern crate gpugate;
///
/// gpugate::main!(plain_tests);
/// ```
#[macro_export]
macro_rules! main {
    () => {
        #[allow(unused_imports, unused_extern_crates)]
        #[macro_use(test)]
        extern crate gpugate as write_gpugate_test_instead_of_a_bare_test;
        $crate::main!(@main);
    };
    (plain_tests) => {
        #[test]
        fn plain_tests_need_macro_use_extern_crate_gpugate() {}
        const _: fn() = plain_tests_need_macro_use_extern_crate_gpugate;
        $crate::main!(@main);
    };
    (@main) => {
        fn main() -> ::std::process::ExitCode {
            $crate::__private::main(&$crate::__private::Target {
                package: ::core::env!("CARGO_PKG_NAME"),
                package_folder: ::core::env!("CARGO_MANIFEST_DIR"),
                crate_name: ::core::env!("CARGO_CRATE_NAME"),
                bin_name: ::core::option_env!("CARGO_BIN_NAME"),
                is_integration: ::core::option_env!("CARGO_TARGET_TMPDIR").is_some(),
                file: ::core::file!(),
            })
        }
    };
}

/// Ends the test as skipped, with a reason. The last resort: nextest shows it as a pass, so
/// prefer `requires` or a [`fact`], which give true skips.
///
/// ```no_run
/// # let tries = 3;
/// gpugate::skip!("no sample arrived in {tries} tries");
/// ```
#[macro_export]
macro_rules! skip {
    ($($reason:tt)+) => {
        $crate::__private::skip(::std::format!($($reason)+))
    };
}

/// What the macros need. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use gpugate_macros::rstest_case as test;
    pub use linkme;
    pub use pollster::block_on;

    pub use crate::body::{FactResult, TestResult, skip};
    pub use crate::entry::main;
    pub use crate::gpu::holds;
    pub use crate::registry::*;
}
