//! One probe for a whole run, however many binaries it has.

use std::time::Duration;

use gpugate_capabilities::catalogue::Source;
use gpugate_capabilities::probe::{self, Probe};
use gpugate_capabilities::{Fact, Stack};
use gpugate_engine::{Context, Result, RunFolder, digest, replace_file};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The variables that decide which devices CUDA shows.
pub(crate) fn visibility() -> impl std::hash::Hash {
    ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"].map(std::env::var_os)
}

/// Lets `update` make or extend the run's one value of this name, while other processes wait.
pub(super) fn share<T: Serialize + DeserializeOwned>(
    folder: Option<&RunFolder>,
    name: impl std::hash::Hash,
    update: impl FnOnce(Option<T>) -> T,
) -> Result<T> {
    let Some(folder) = folder else { return Ok(update(None)) };
    let name = format!("shared-{:x}", digest((name, visibility())));
    let (_lock, path) = (folder.lock(&name)?, folder.path.join(&name));
    let known = std::fs::read(&path).ok().map(|bytes| serde_json::from_slice(&bytes));
    let value = update(known.transpose().context("read", &path)?);
    replace_file(&path, &serde_json::to_vec(&value).context("write", &path)?)?;
    Ok(value)
}

/// The machine, with `facts` read. The drivers are left alone unless something `needs_gpu`.
pub(super) fn read(
    folder: Option<&RunFolder>,
    facts: Vec<Fact>,
    needs_gpu: bool,
    limit: Duration,
) -> Result<Probe> {
    // Each package's tests run in its own folder, with variables of their own.
    let (own, common): (Vec<Fact>, Vec<Fact>) = facts
        .into_iter()
        .partition(|fact| matches!(fact.spec().source, Source::Filesystem | Source::Env));
    let mut probe = share(folder, "probe", |known: Option<Probe>| {
        let known = known.filter(|probe| !needs_gpu || probe.machine.stack != Stack::Unprobed);
        let mut probe = known.unwrap_or_else(|| match needs_gpu {
            true => probe::run_for_tests(limit),
            false => probe::host_only(),
        });
        probe::read_facts(&mut probe, &common, limit);
        probe
    })?;
    probe::read_facts(&mut probe, &own, limit);
    Ok(probe)
}
