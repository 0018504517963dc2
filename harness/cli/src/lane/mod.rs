//! Compares a build's tests with a lane's, and saves a lane.

mod built;
mod functions;
mod losses;
mod saving;

pub use built::BuiltSuite;
pub use losses::losses;
pub use saving::{BrokenStack, LaneSaver, update_tests};
