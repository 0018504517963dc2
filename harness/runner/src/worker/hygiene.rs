//! Looks for anything that a test left behind for the next one to trip over.

use std::path::PathBuf;

use gpugate_capabilities::driver::{ContextSettings, Contexts, CudaError, Memory};
use gpugate_engine::sys;
use gpugate_rules::{Attempt, Outcome};

use super::threads::Threads;
use crate::body::panics;
use crate::leased::LeasedDevices;
use crate::process_state;

/// More than this in the memory pools is taken for a leak, not a cache.
const MAX_POOL_USE: u64 = 256 << 20;

/// The worker as it was before any test.
pub(super) struct Hygiene {
    contexts: Option<&'static Contexts>,
    device: Option<Result<(ContextSettings, Memory), String>>,
    environment: Vec<u8>,
    folder: Option<PathBuf>,
    outputs: [Option<(u64, u64)>; 2],
    threads: Threads,
}

fn device_state(contexts: &Contexts) -> Result<(ContextSettings, Memory), String> {
    let state = || Ok::<_, CudaError>((contexts.settings()?, contexts.memory()?));
    state().map_err(|error| format!("a device that cannot be inspected: {error}"))
}

impl Hygiene {
    pub fn new(leased: &'static LeasedDevices) -> Self {
        let contexts = leased.contexts.as_ref();
        Self {
            contexts,
            device: contexts.map(device_state),
            environment: sys::environment(),
            folder: std::env::current_dir().ok(),
            outputs: process_state::outputs(),
            threads: Threads::now(),
        }
    }

    /// Takes the environment as it is now for the clean one.
    pub fn accept_environment(&mut self) {
        self.environment = sys::environment();
    }

    /// How much device memory has gone since the start, or else what the test left behind.
    pub fn inspect(&self, attempt: &Attempt) -> Result<u64, String> {
        let found =
            |is_there: bool, what: &str| if is_there { Err(what.to_owned()) } else { Ok(()) };
        found(attempt.fault.is_some(), "a fault on the device")?;
        found(panics::has_unwound(), "a panic")?;
        found(attempt.outcomes != [Outcome::Passed], "a failure")?;
        found(sys::environment() != self.environment, "a changed environment")?;
        found(std::env::current_dir().ok() != self.folder, "a changed working directory")?;
        found(process_state::outputs() != self.outputs, "a closed or redirected output")?;
        found(process_state::has_children(), "a child process")?;
        let mut memory_gone = 0;
        if let (Some(contexts), Some(first)) = (self.contexts, &self.device) {
            let ((first_settings, first_memory), (settings, memory)) =
                (first.as_ref()?, device_state(contexts)?);
            if let Some(what) = settings.difference(first_settings) {
                return Err(format!("a change in {what}"));
            }
            found(memory.pool_used > MAX_POOL_USE, "much memory in a pool")?;
            memory_gone = first_memory.free.saturating_sub(memory.free);
        }
        // Last, since the test's own thread takes a moment to go.
        found(self.threads.any_new_is_busy(), "a busy thread")?;
        Ok(memory_gone)
    }
}
