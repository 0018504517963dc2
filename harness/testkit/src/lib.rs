//! Fake machines and scratch projects for gpugate's own tests.

mod fake;
mod project;
mod ran;

pub use fake::Fake;
pub use gpugate_scenario::{
    EglDevice, Event, EventKind, Fault, Gpu, Library, LiveContext, Mig, Scenario, attribute,
};
pub use project::{Project, Runner};
pub use ran::{Ran, Status};
