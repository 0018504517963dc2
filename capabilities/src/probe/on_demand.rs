//! The facts that are read only when a condition names them: costly ones, and those with arguments.

use std::collections::BTreeSet;
use std::env;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::child::{Progress, Request};
use super::stage::{Answer, Deadline, Stage};
use super::{Probe, system};
use crate::catalogue::Source;
use crate::driver::{Library, cuda, nvml, toolkit};
use crate::{Fact, Facts, Machine, Reading, Stack, Value};

/// Reads those of `facts` that are still unread, apart from custom ones. If one concerns the GPU and
/// the drivers have not been asked yet, this asks them first, under a deadline of its own.
pub fn read_facts(probe: &mut Probe, facts: &[Fact], deadline: Duration) {
    let wanted = facts.iter().filter(|fact| fact.spec().source != Source::Custom);
    let mut wanted: BTreeSet<&Fact> = wanted.collect();
    wanted.retain(|fact| probe.machine.facts.get(fact).is_none());
    if probe.machine.stack == Stack::Unprobed
        && wanted.iter().any(|fact| fact.spec().group.concerns_gpu())
    {
        let earlier = std::mem::replace(probe, super::run(deadline));
        probe.machine.facts.merge(&earlier.machine.facts);
    }

    // Loading a library can crash, and a look at a file system can hang, so each gets a child.
    let (mut batches, mut symbols) = (Vec::new(), Vec::new());
    let machine = &mut probe.machine;
    for fact in wanted.into_iter().cloned() {
        let argument = fact.argument().unwrap_or_default();
        let reading = match fact.spec().source {
            Source::Env => env::var_os(argument).is_some().into(),
            Source::Tool => find_program(argument).is_some().into(),
            Source::Header => has_header(argument).into(),
            Source::Symbol if let Some(reading) = symbol_without_driver(machine, argument) => {
                reading
            }
            Source::Symbol => {
                symbols.push(fact);
                continue;
            }
            Source::Library(_) | Source::Filesystem => {
                batches.push(vec![fact]);
                continue;
            }
            _ => continue,
        };
        machine.facts.set(fact, reading);
    }
    batches.extend((!symbols.is_empty()).then_some(symbols));
    let deadline = Deadline::after(deadline);
    let start = |batch: &Vec<Fact>| Stage::start(&Request::Facts(batch.clone()), deadline);
    let stages: Vec<Stage> = batches.iter().map(start).collect();
    for (batch, stage) in batches.into_iter().zip(stages) {
        let Answer::<Facts> { report, cut_short } = stage.finish();
        for fact in batch {
            let lost = || Reading::Unreadable(cut_short.clone().unwrap_or_default());
            let reading = report.get(&fact).cloned().unwrap_or_else(lost);
            machine.facts.set(fact, reading);
        }
    }
}

/// The reading of `symbol(name)` if there is no working library to look in. A stub has every name.
fn symbol_without_driver(machine: &Machine, name: &str) -> Option<Reading> {
    if let Stack::Broken { cause, .. } = &machine.stack {
        return Some(Reading::Unreadable(cause.clone()));
    }
    let version = if name.starts_with("nvml") { "driver.version" } else { "driver.cuda" };
    let version = machine.facts.get(&Fact::known(version))?;
    matches!(version, Reading::NotApplicable(_)).then(|| version.clone())
}

fn folders_in(variable: &str) -> Vec<PathBuf> {
    env::var_os(variable).map(|list| env::split_paths(&list).collect()).unwrap_or_default()
}

fn find_program(name: &str) -> Option<PathBuf> {
    let mut candidates = folders_in("PATH").into_iter().map(|folder| folder.join(name));
    candidates.find(|path| system::is_program(path))
}

fn has_header(name: &str) -> bool {
    let named = ["CUDA_PATH", "CUDA_HOME", "CUDA_ROOT"].into_iter().flat_map(folders_in);
    let of_nvcc = find_program("nvcc")
        .and_then(|nvcc| Some(nvcc.canonicalize().ok()?.parent()?.parent()?.to_owned()));
    let roots = named.chain(of_nvcc).chain(["/usr/local/cuda".into(), "/usr".into()]);
    let mut folders = roots.map(|root| root.join("include")).chain(folders_in("CPATH"));
    folders.any(|folder| folder.join(name).is_file())
}

/// Runs in a child.
pub fn read_here(facts: &[Fact], progress: &Progress<Facts>) -> Facts {
    let mut readings = Facts::default();
    for fact in facts {
        progress.save(&readings);
        progress.doing(format!("reading {fact}"));
        let argument = fact.argument().unwrap_or_default();
        let reading = match fact.spec().source {
            Source::Library(library) => match toolkit::open(library.base_name) {
                Some(loaded) => toolkit::version(loaded, library.version)
                    .map_or(true.into(), |version| Value::Version(version).into()),
                None => false.into(),
            },
            Source::Symbol => symbol(argument),
            Source::Filesystem => filesystem(Path::new(argument)),
            _ => continue,
        };
        readings.set(fact.clone(), reading);
    }
    readings
}

fn symbol(name: &str) -> Reading {
    let file = if name.starts_with("nvml") { nvml::FILE } else { cuda::FILE };
    Library::open(file).map_or_else(Reading::from, |library| library.exports(name).into())
}

fn filesystem(path: &Path) -> Reading {
    match path.canonicalize().and_then(|path| system::filesystem_type(&path)) {
        Ok(name) => Value::Text(name).into(),
        Err(error) if error.kind() == ErrorKind::NotFound && !path.exists() => {
            Reading::NotApplicable("the path does not exist".to_owned())
        }
        Err(error) => Reading::Unreadable(error.to_string()),
    }
}
