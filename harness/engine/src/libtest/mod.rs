//! libtest's command line and output, which cargo and nextest expect of a test binary.

mod args;
pub(crate) mod report;

pub(crate) use args::LibtestArgs;
pub use args::untagged;
