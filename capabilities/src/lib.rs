//! What a GPU machine can do: the probe, its facts, and conditions on them.
//!
//! A [`Machine`] holds a [`Reading`] for each [`Fact`] of the [`catalogue`]. A [`Condition`] is
//! decided against a machine and one of its devices:
//!
//! ```
//! use gpugate_capabilities::{Condition, Device, Fact, Machine, Names, Scope, Stack, Truth, Value};
//!
//! let mut device = Device::default();
//! device.facts.set(Fact::known("gpu.sm"), Value::Version("9.0".parse()?));
//! let machine = Machine { devices: vec![device], ..Machine::new(Stack::Usable) };
//! let scope = Scope { machine: &machine, device: Some(0), names: &Names::default() };
//!
//! assert_eq!("gpu.sm >= 8.0".parse::<Condition>()?.decide(scope), Truth::True);
//! assert_eq!("gpu.egl".parse::<Condition>()?.decide(scope), Truth::Undecided);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builtin;
pub mod catalogue;
mod comparison;
mod condition;
mod diagnostic;
#[cfg(feature = "probe")]
pub mod driver;
mod fact;
mod machine;
#[cfg(feature = "probe")]
pub mod probe;
mod serde_as_text;
#[cfg(feature = "probe")]
mod system;
mod value;
mod wildcard;

pub use condition::{
    Condition, Explanation, MAX_DEPTH, MAX_LENGTH, Names, NamesError, Scope, Truth,
};
pub use diagnostic::{Diagnostic, Severity, did_you_mean, nearest};
pub use fact::{Fact, Facts, Reading};
pub use machine::{Device, FormatVersion, Machine, Origin, Stack};
pub use value::{Size, Value, Version};
pub use wildcard::Wildcard;
