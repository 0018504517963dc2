//! Takes a planned test to its record.
//!
//! The [`TestDriver`] asks an [`Executor`] to run the body, and judges what comes back. There are
//! three executors: a worker of the [`pool`](crate::pool), a [`Subprocess`] of a binary that knows
//! nothing of gpugate, and the test binary's own process, which the runner crate provides.

mod batch;
mod custom_facts;
mod diagnosis;
mod driver;
mod libtest_binary;
mod libtest_output;
mod request;
mod serial;
mod subprocess;

pub(crate) use batch::LibtestBatch;
pub use custom_facts::CustomFact;
pub(crate) use custom_facts::read_custom_facts;
pub(crate) use driver::{TestCall, TestDriver};
pub use libtest_binary::LibtestBinary;
pub(crate) use request::{EarlierTest, Expectation, Problems, cannot_lease};
pub use request::{ExecRequest, Execution, Executor};
pub(crate) use subprocess::Subprocess;
