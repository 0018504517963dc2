//! Takes a planned test to its record.
//!
//! The [`TestDriver`] asks an [`Executor`] to run the body, and judges what comes back. There are
//! three executors: a worker of the [`pool`](crate::pool), a [`Subprocess`] of a binary that knows
//! nothing of gpugate, and the test binary's own process, which the runner crate provides.
//!
//! Between the two, `crowding` runs a test again that others left no memory, `attempt` gathers all
//! that is known of one execution, and `placing` finds it devices that work and have room.

mod attempt;
mod batch;
mod crowding;
mod custom_facts;
mod diagnosis;
mod doctests;
mod driver;
mod foreign_binary;
mod libtest_output;
mod placing;
mod request;
mod serial;
mod skip_message;
mod subprocess;

pub(crate) use batch::LibtestBatch;
pub use custom_facts::CustomFact;
pub(crate) use custom_facts::read_custom_facts;
pub use doctests::{Doctest, Doctests, RustdocCall};
pub(crate) use driver::{TestCall, TestDriver};
pub use foreign_binary::{ForeignBinary, ForeignKind, is_unlisted, unlisted_manifest};
pub(crate) use request::{EarlierTest, Expectation, Problems, cannot_lease};
pub use request::{ExecRequest, Execution, Executor};
pub(crate) use subprocess::Subprocess;
