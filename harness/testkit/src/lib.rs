//! Fake machines and scratch projects for gpugate's own tests.

mod fake;

pub use fake::Fake;
pub use gpugate_scenario::{
    EglDevice, Event, EventKind, Fault, Gpu, Library, LiveContext, Mig, Scenario, attribute,
};
