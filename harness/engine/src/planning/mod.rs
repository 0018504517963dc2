//! Plans a binary's tests for this machine, and keeps the plans for the processes of a run.

mod peaks;
mod prepare;
mod recording;
mod shared_probe;
mod store;
mod suite;

pub(crate) use prepare::{Planning, prepare};
pub(crate) use shared_probe::visibility;
pub(crate) use store::PlanStore;
pub(crate) use suite::{EXCLUSIVE_TAG, ListedTest, PlannedSuite, PlannedTest, SuiteDevice};
pub use suite::{MachineView, Nesting, Suite};
