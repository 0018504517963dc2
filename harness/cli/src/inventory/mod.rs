//! The workspace's test binaries, and the tests in each.

mod binary;
mod build;
pub mod cargo;
mod cargo_config;
pub mod doctests;
pub mod dropped;
mod extras;
mod flavour;
pub mod nextest;
mod selection;

pub use binary::{Binary, read_description};
pub use build::{Build, is_named_in_a_list, scratch};
pub use cargo_config::{RunnerSource, TargetRunner};
pub use extras::Extras;
pub use flavour::Flavour;
pub use selection::CargoSelection;
