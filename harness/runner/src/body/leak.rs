//! `leak_check`.

use gpugate_capabilities::Size;
use gpugate_capabilities::driver::{Allocation, Contexts, CudaError};
use gpugate_rules::{Attempt, Failure, Outcome};

use crate::leased::LeasedDevices;

/// How far the host's own use of memory may drift between two readings, where the device shares it.
const HOST_DRIFT: u64 = 8 << 20;

/// The device memory that is in use between two executions.
struct InUse {
    /// What this process has taken from the pools, exactly.
    in_pools: u64,
    /// What is taken outside the pools, to within a page. It is the whole device's.
    plain: u64,
    /// How much that may grow with no leak.
    slack: u64,
    /// This process's allocations, oldest first, if they are being counted.
    allocations: Vec<Allocation>,
}

/// Fails a body that leaves device memory allocated twice running. Once is not enough, since the
/// first execution may load a module or fill a cache that stays for good.
pub(super) fn check(
    leased: &LeasedDevices,
    contexts: &Contexts,
    execute: impl Fn() -> Attempt,
) -> Attempt {
    let checked = || -> Result<Attempt, CudaError> {
        let mut before = InUse::read(leased, contexts)?;
        let mut leaked = String::new();
        for _ in 0..2 {
            let attempt = execute();
            if attempt != Outcome::Passed.into() {
                return Ok(attempt);
            }
            let after = InUse::read(leased, contexts)?;
            let Some(growth) = after.growth_since(&before) else { return Ok(attempt) };
            (before, leaked) = (after, growth);
        }
        let message = format!("leak_check: the test leaked {leaked}, on two executions running");
        Ok(Outcome::Failed(Failure::Fail, message).into())
    };
    checked().unwrap_or_else(|error| {
        Outcome::NotRun(format!("leak_check cannot read the device's memory: {error}")).into()
    })
}

impl InUse {
    fn read(leased: &LeasedDevices, contexts: &Contexts) -> Result<Self, CudaError> {
        contexts.trim_pools()?;
        let memory = contexts.memory()?;
        let used = memory.total - memory.free;
        // An integrated GPU's free memory is the host's, which falls when a file is written.
        let (used, slack) = match contexts.shares_host_memory().then(|| leased.own_memory()) {
            None => (used, 0),
            Some(Some(own)) => (own, 0),
            Some(None) => (used.saturating_sub(cached_files()), HOST_DRIFT),
        };
        let counter = leased.counter.iter().flatten();
        Ok(Self {
            in_pools: memory.pool_used,
            plain: used.saturating_sub(memory.pool_reserved),
            slack,
            allocations: counter.flat_map(|counter| counter.live_allocations()).collect(),
        })
    }

    fn growth_since(&self, before: &Self) -> Option<String> {
        let total = |it: &Self| it.allocations.iter().map(|it| it.bytes).sum::<u64>();
        if total(self) > total(before) {
            let is_new = |it: &&Allocation| {
                before.allocations.last().is_none_or(|last| it.number > last.number)
            };
            let name = |it: &Allocation| format!("{} bytes from {}", it.bytes, it.call);
            let new = Vec::from_iter(self.allocations.iter().filter(is_new).map(name));
            let more = new.len().checked_sub(5).filter(|more| *more > 0);
            let more = more.map(|more| format!(" and {more} more allocations")).unwrap_or_default();
            return Some(new[..new.len().min(5)].join(", ") + &more);
        }
        let plain = self.plain.saturating_sub(before.plain);
        match self.in_pools.saturating_sub(before.in_pools) {
            0 => (plain > self.slack).then(|| format!("{} of device memory", Size(plain))),
            bytes => Some(format!("{bytes} bytes from the memory pool")),
        }
    }
}

/// The memory in which the host keeps copies of files. Only Linux has integrated CUDA devices.
fn cached_files() -> u64 {
    let text = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix("Cached:"));
    line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok()).unwrap_or(0) << 10
}
