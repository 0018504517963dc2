//! Takes a planned test to its record.
//!
//! The [`TestDriver`] asks an [`Executor`] to run the body, and judges what comes back. There are
//! three executors: a worker of the [`pool`](crate::pool), a [`Subprocess`] of a binary that knows
//! nothing of gpugate, and the test binary's own process, which the runner crate provides.

mod custom_facts;
mod driver;
mod request;
mod subprocess;

pub use custom_facts::CustomFact;
pub(crate) use custom_facts::read_custom_facts;
pub(crate) use driver::TestDriver;
pub(crate) use request::cannot_lease;
pub use request::{ExecRequest, Execution, Executor};
pub use subprocess::LibtestBinary;
pub(crate) use subprocess::Subprocess;
