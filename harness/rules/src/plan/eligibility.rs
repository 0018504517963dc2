//! Whether a test's rules let it run on one device.

use gpugate_capabilities::Truth;

use crate::Rule;

#[derive(Clone, Copy)]
pub(super) struct Eligibility<'a> {
    /// The device, unless the machine has none.
    pub device: Option<usize>,
    pub may_run: Truth,
    /// The rule that forbids the run, or else one that leaves it undecided.
    pub obstacle: Option<&'a Rule>,
}

impl<'a> Eligibility<'a> {
    /// A device on which it cannot be decided whether `rule` applies.
    pub fn undecided(device: Option<usize>, rule: &'a Rule) -> Self {
        Self { device, may_run: Truth::Undecided, obstacle: Some(rule) }
    }

    /// Whether the test may run on any of these devices.
    pub fn best(devices: &[Self]) -> Truth {
        devices.iter().map(|device| device.may_run).fold(Truth::False, Truth::max)
    }
}
