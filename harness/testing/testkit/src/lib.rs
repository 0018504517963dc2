//! Fake machines and scratch projects for gpugate's own tests.

mod fake;
mod folder;
mod page;
mod project;
mod ran;

pub use fake::Fake;
pub use folder::Folder;
pub use gpugate_scenario::{
    EglDevice, Event, EventKind, Fault, Gpu, Library, LiveContext, Mig, Scenario, attribute,
};
pub use page::Page;
pub use project::{Project, Runner};
pub use ran::{Ran, Status};

/// The root of gpugate's own source.
pub fn repository() -> &'static std::path::Path {
    let own = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    own.ancestors().nth(3).expect("it is harness/testing/testkit")
}
