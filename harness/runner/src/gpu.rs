//! The handle that a body gets on its devices.

use std::fmt;
use std::ops::Deref;

use gpugate_capabilities::{Condition, Scope, Truth};
use gpugate_engine::MachineView;

use crate::body::{copies, panics};
use crate::device::Device;
use crate::leased::LeasedDevices;

/// The devices leased to the running test. It stands for the first of them, whose primary
/// context is current on every thread that runs the body.
#[derive(Clone, Copy)]
pub struct Gpu {
    leased: &'static LeasedDevices,
    copy: Option<usize>,
}

/// The running test's [`Gpu`], for a fixture, a helper, or a thread that the body started.
/// It makes the first device's context current on a thread that asks for the first time.
///
/// # Panics
/// If no test is running.
pub fn gpu() -> Gpu {
    let leased =
        LeasedDevices::current().expect("`gpugate::gpu()` works only while a `#[gpu_test]` runs");
    if let Err(error) = leased.enter() {
        panic!("cannot make the leased context current: {error}");
    }
    Gpu { leased, copy: copies::index() }
}

/// Decides a condition that `holds!` has checked.
#[track_caller]
pub fn holds(text: &str) -> bool {
    let leased = gpu().leased;
    let condition: Condition = text.parse().expect("`holds!` checked it at compile time");
    let MachineView { machine, names } = leased.machine.view();
    let devices: Vec<Option<usize>> = match leased.devices.first() {
        Some(device) => vec![Some(device.index)],
        None => machine.viewpoints().collect(),
    };
    let scopes = devices.into_iter().map(|device| Scope { machine, device, names });
    match scopes.map(|scope| (condition.decide(scope), scope)).max_by_key(|(truth, _)| *truth) {
        Some((Truth::Undecided, scope)) => {
            panics::inexcusably(format!("undecided: {}", condition.explain(scope)))
        }
        best => best.is_some_and(|(truth, _)| truth == Truth::True),
    }
}

impl Gpu {
    /// Every leased device.
    pub fn devices(&self) -> &'static [Device] {
        &self.leased.devices
    }

    /// Which of the body's copies this is, from 0.
    ///
    /// # Panics
    /// If there are several copies, and this handle was asked for on a thread that runs none.
    pub fn thread_index(&self) -> usize {
        let only = (self.thread_count() == 1).then_some(0);
        self.copy.or(only).expect("this thread runs no copy of the body: pass it the body's `Gpu`")
    }

    /// How many copies of the body run at once.
    pub fn thread_count(&self) -> usize {
        copies::count()
    }

    /// Waits until every copy that still runs has come here. If one of them fails or skips
    /// instead, the others end too.
    pub fn barrier(&self) {
        copies::barrier();
    }
}

impl Deref for Gpu {
    type Target = Device;

    #[track_caller]
    fn deref(&self) -> &Device {
        self.devices().first().expect("this test has `gpus = 0`, and so no device")
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("devices", &self.devices()).field("copy", &self.copy).finish()
    }
}
