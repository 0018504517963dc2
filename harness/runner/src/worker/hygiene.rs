//! Looks for anything that a test left behind for the next one to trip over.

use std::collections::BTreeSet;
use std::path::PathBuf;

use gpugate_capabilities::driver::{ContextSettings, Contexts, CudaError, Memory};
use gpugate_engine::protocol::{Acquired, MemoryUse, Task, entries};
use gpugate_engine::sys;
use gpugate_rules::{Attempt, Failure, Leftover, Outcome};

use super::threads::Threads;
use crate::body::panics;
use crate::leased::LeasedDevices;
use crate::process_state;

/// The worker as it was before any test.
pub(super) struct Hygiene {
    leased: &'static LeasedDevices,
    device: Option<Result<DeviceState, Leftover>>,
    environment: Vec<u8>,
    keep_env: Vec<String>,
    folder: Option<PathBuf>,
    outputs: [Option<(u64, u64)>; 2],
    processors: Option<u32>,
    threads: Threads,
}

#[derive(Clone)]
struct DeviceState {
    settings: ContextSettings,
    memory: Memory,
}

impl DeviceState {
    fn of(contexts: &Contexts) -> Result<Self, Leftover> {
        let read = || {
            Ok::<_, CudaError>(Self { settings: contexts.settings()?, memory: contexts.memory()? })
        };
        read().map_err(|error| {
            Leftover::Setting(format!("the device, which cannot be inspected: {error}"))
        })
    }
}

fn refuse_if(is_there: bool, leftover: Leftover) -> Result<(), Leftover> {
    if is_there { Err(leftover) } else { Ok(()) }
}

impl Hygiene {
    pub fn new(leased: &'static LeasedDevices, keep_env: Vec<String>) -> Self {
        Self {
            leased,
            device: leased.contexts.as_ref().map(DeviceState::of),
            environment: sys::environment(),
            keep_env,
            folder: std::env::current_dir().ok(),
            outputs: process_state::outputs(),
            processors: process_state::processors(),
            threads: Threads::now(),
        }
    }

    /// Takes the environment as it is now for the clean one.
    pub fn accept_environment(&mut self) {
        self.environment = sys::environment();
    }

    /// What the worker has acquired and might keep, or else what the task left that it cannot.
    pub fn inspect(&mut self, task: &Task, attempt: &Attempt) -> Result<Vec<Acquired>, Leftover> {
        refuse_if(attempt.fault.is_some(), Leftover::Fault)?;
        let is_harmless = |outcome: &Outcome| match outcome {
            Outcome::Passed | Outcome::Skipped(_) => true,
            Outcome::Failed(Failure::Fail, _) => task.expects_panic,
            _ => false,
        };
        refuse_if(!attempt.outcomes.iter().all(is_harmless), Leftover::Failure)?;
        refuse_if(panics::has_unwound() && !task.expects_panic, Leftover::Panic)?;
        self.inspect_environment()?;
        refuse_if(std::env::current_dir().ok() != self.folder, Leftover::WorkingDirectory)?;
        refuse_if(process_state::outputs() != self.outputs, Leftover::Output)?;
        refuse_if(process_state::has_children(), Leftover::ChildProcess)?;
        if process_state::processors() != self.processors {
            return Err(Leftover::Setting("the processors that it may use".to_owned()));
        }
        let mut acquired = self.inspect_devices()?;
        // Last, since the test's own thread takes a moment to go.
        acquired.extend(self.threads.busy(&task.name).map(Acquired::Thread));
        Ok(acquired)
    }

    fn inspect_environment(&mut self) -> Result<(), Leftover> {
        let now = sys::environment();
        if now != self.environment {
            let [before, after] =
                [&self.environment, &now].map(|it| BTreeSet::from_iter(entries(it)));
            for entry in before.symmetric_difference(&after).map(|entry| entry.to_string_lossy()) {
                let name = entry.split('=').next().unwrap_or_default().to_owned();
                refuse_if(!self.keep_env.contains(&name), Leftover::Variable(name))?;
            }
            self.environment = now;
        }
        Ok(())
    }

    fn inspect_devices(&self) -> Result<Vec<Acquired>, Leftover> {
        let (Some(contexts), Some(first)) = (&self.leased.contexts, &self.device) else {
            return Ok(Vec::new());
        };
        let (first, now) = (first.as_ref().map_err(Clone::clone)?, DeviceState::of(contexts)?);
        if let Some(what) = now.settings.difference(&first.settings) {
            return Err(Leftover::Setting(what.to_owned()));
        }
        let pools = Some(now.settings.pools()).filter(|pools| *pools != first.settings.pools());
        let memory = self.memory_use(first.memory, now.memory);
        Ok(pools
            .map(Acquired::PoolSettings)
            .into_iter()
            .chain(memory.map(Acquired::Memory))
            .collect())
    }

    /// The memory that this worker has taken, if that may be more than any worker is allowed.
    fn memory_use(&self, first: Memory, now: Memory) -> Option<MemoryUse> {
        let devices = self.leased.ids.len() as u64;
        let (allowance, free) = (MemoryUse::allowance(now.total / devices), now.free / devices);
        // NVML takes 20 ms to start, and is not needed while the whole device holds little.
        if now.total - now.free <= allowance + MemoryUse::CONTEXT {
            return None;
        }
        let own = self.leased.own_memory().map(|held| held.saturating_sub(MemoryUse::CONTEXT));
        let taken = own.unwrap_or(first.free.saturating_sub(now.free));
        (taken > allowance).then_some(MemoryUse { taken, is_device_wide: own.is_none(), free })
    }
}
