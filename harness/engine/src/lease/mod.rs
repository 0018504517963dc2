//! GPU leases, across all of a user's runs. [`queue`] has the rules, and [`ledger`] the files.

mod ledger;
pub(crate) mod queue;

pub use ledger::{Lease, MemorySeen};
pub(crate) use ledger::{Ledger, LongWait};
