//! What is to be done with a test on a machine.

mod devices;
mod eligibility;
mod guards;
mod model;
mod placing;
mod planner;
mod reasons;

pub use guards::Guards;
pub use model::{FlakyRule, Placement, Plan, Reason, RunPlan, XfailRule};
pub use planner::{Planner, Step};
