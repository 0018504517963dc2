//! One probe for a whole run, however many binaries it has.

use std::collections::BTreeSet;
use std::time::Duration;

use gpugate_capabilities::catalogue::Source;
use gpugate_capabilities::driver::MASK;
use gpugate_capabilities::probe::Probe;
use gpugate_capabilities::{Fact, Stack};

use crate::error::Result;
use crate::probing::prober_for;
use crate::run::RunFolder;
use crate::run_path::RunPath;

/// The variables that decide which devices CUDA shows.
pub(crate) fn visibility() -> impl std::hash::Hash {
    [MASK, "CUDA_DEVICE_ORDER"].map(std::env::var_os)
}

/// The machine as a program with this run path sees it, with `facts` read. The drivers are left alone unless one of
/// those concerns the GPU.
pub(super) fn read(
    run_path: RunPath,
    folder: Option<&RunFolder>,
    facts: &BTreeSet<Fact>,
    limit: Duration,
) -> Result<Probe> {
    let key = ("probe", visibility(), run_path.clone());
    let prober = prober_for(move |child| run_path.apply(child), limit);
    let needs_gpu = facts.iter().any(|fact| fact.spec().group.concerns_gpu());
    // Each package's tests run in its own folder, with variables of their own.
    let is_own = |fact: &Fact| matches!(fact.spec().source, Source::Filesystem | Source::Env);
    let (own, common): (Vec<Fact>, Vec<Fact>) = facts.iter().cloned().partition(is_own);
    let mut probe = RunFolder::share(folder, key, |known: Option<Probe>| {
        let known = known.filter(|probe| !needs_gpu || probe.machine.stack != Stack::Unprobed);
        let first = || if needs_gpu { prober.run_for_workers() } else { Probe::host_only() };
        let mut probe = known.unwrap_or_else(first);
        prober.read_facts(&mut probe, &common);
        Ok(probe)
    })?;
    prober.read_facts(&mut probe, &own);
    Ok(probe)
}
