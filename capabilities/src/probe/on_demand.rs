//! The facts that are read only when a condition names them: costly ones, and those with arguments.

use std::env;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::Path;

use super::question::Progress;
use super::{installed, libraries};
use crate::catalogue::Source;
use crate::driver::{Library, cuda, nvml};
use crate::{Fact, Facts, Machine, Reading, Stack, Value, system};

/// Reads the facts that are safe to read in this process, and returns the others in batches.
/// Loading a library can crash, and a look at a file system can hang, so each batch needs a child.
pub fn read_harmless(machine: &mut Machine, wanted: impl Iterator<Item = Fact>) -> Vec<Vec<Fact>> {
    let (mut batches, mut symbols) = (Vec::new(), Vec::new());
    for fact in wanted {
        let argument = fact.argument().unwrap_or_default();
        let reading = match fact.spec().source {
            Source::Env => {
                let passes =
                    |value: OsString| fact.comparison().is_none_or(|it| it.accepts(&value));
                env::var_os(argument).is_some_and(passes).into()
            }
            Source::Tool => installed::find_program(argument).is_some().into(),
            Source::Header => installed::has_header(argument).into(),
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
    batches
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

pub fn read_in_child(facts: &[Fact], progress: &Progress<Facts>) -> Facts {
    let mut readings = Facts::default();
    for fact in facts {
        progress.save(&readings);
        progress.doing(format!("reading {fact}"));
        let argument = fact.argument().unwrap_or_default();
        let reading = match fact.spec().source {
            Source::Library(library) => libraries::read(library),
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
