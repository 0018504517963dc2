//! `leak_check`.

use gpugate_capabilities::Size;
use gpugate_capabilities::driver::{Contexts, CudaError, Memory};
use gpugate_rules::{Attempt, Failure, Outcome};

/// Fails a body that leaves device memory allocated twice running. Once is not enough, since the
/// first execution may load a module or fill a cache that stays for good.
pub(super) fn check(contexts: &Contexts, execute: impl Fn() -> Attempt) -> Attempt {
    let checked = || -> Result<Attempt, CudaError> {
        let mut before = settled(contexts)?;
        let mut leaked = String::new();
        for _ in 0..2 {
            let attempt = execute();
            if attempt != Outcome::Passed.into() {
                return Ok(attempt);
            }
            let after = settled(contexts)?;
            let Some(growth) = growth(before, after) else { return Ok(attempt) };
            (before, leaked) = (after, growth);
        }
        let message = format!("leak_check: the test leaked {leaked}, on two executions running");
        Ok(Outcome::Failed(Failure::Fail, message).into())
    };
    checked().unwrap_or_else(|error| {
        Outcome::NotRun(format!("leak_check cannot read the device's memory: {error}")).into()
    })
}

fn settled(contexts: &Contexts) -> Result<Memory, CudaError> {
    contexts.trim_pools()?;
    contexts.memory()
}

fn growth(before: Memory, after: Memory) -> Option<String> {
    let outside_pools =
        |memory: Memory| (memory.total - memory.free).saturating_sub(memory.pool_reserved);
    let in_pools = after.pool_used.saturating_sub(before.pool_used);
    let plain = outside_pools(after).saturating_sub(outside_pools(before));
    match (in_pools, plain) {
        (0, 0) => None,
        (0, plain) => Some(format!("{} of device memory", Size(plain))),
        (bytes, _) => Some(format!("{bytes} bytes from the memory pool")),
    }
}
