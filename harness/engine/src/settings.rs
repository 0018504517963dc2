//! The options of a run, which reach every test binary as environment variables.

use std::fmt::Display;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use gpugate_capabilities::{Condition, did_you_mean};
use gpugate_rules::notation::{MAX_THREADS, parse_duration};

use crate::{Error, Result};

/// The names of gpugate's environment variables.
pub mod variable {
    /// How many copies of each body run at once.
    pub const THREADS_PER_TEST: &str = "GPUGATE_THREADS_PER_TEST";
    /// How many times each copy runs.
    pub const ITERATIONS: &str = "GPUGATE_ITERATIONS";
    /// The lane that the run is held to.
    pub const LANE: &str = "GPUGATE_LANE";
    /// The condition that the machine must satisfy.
    pub const EXPECT: &str = "GPUGATE_EXPECT";
    /// Where bodies run.
    pub const ISOLATION: &str = "GPUGATE_ISOLATION";
    /// The time limit of the probe and of each custom fact.
    pub const PROBE_TIMEOUT: &str = "GPUGATE_PROBE_TIMEOUT";
    /// Whether to run what skips hide.
    pub const RECHECK: &str = "GPUGATE_RECHECK";
    /// The folder for records.
    pub const OUTPUT: &str = "GPUGATE_OUTPUT";
    /// The folder for leases, sockets and plans.
    pub const RUNTIME_DIR: &str = "GPUGATE_RUNTIME_DIR";
    /// The tracing filter.
    pub const LOG: &str = "GPUGATE_LOG";
    /// Set by `gpugate run`, so that all that it starts is one run.
    pub const RUN: &str = "GPUGATE_RUN";
    /// The process of the `gpugate run` that set [`RUN`].
    pub const OWNER: &str = "GPUGATE_OWNER";
    /// The user's own target runner, as a JSON list, while `gpugate run` has taken its place.
    pub const RUNNER: &str = "GPUGATE_RUNNER";
    /// Set around a body, so that a test binary that it starts stays under its lease.
    pub const INSIDE_TEST: &str = "GPUGATE_INSIDE_TEST";
    /// Asks a test binary that is being listed to write its manifest to this file instead.
    pub const MANIFEST: &str = "GPUGATE_MANIFEST";
}

/// Where bodies run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Isolation {
    /// In workers that serve test after test.
    Warm,
    /// In a fresh process each.
    Process,
    /// In the calling process.
    None,
}

impl Isolation {
    /// The isolation that the environment asks for, if any.
    pub fn from_env() -> Result<Option<Self>> {
        read(variable::ISOLATION, |text| match text.to_lowercase().as_str() {
            "warm" => Ok(Self::Warm),
            "process" => Ok(Self::Process),
            "none" => Ok(Self::None),
            _ => Err(did_you_mean(text, &["warm", "process", "none"])),
        })
    }
}

/// The options of a run.
#[derive(Debug, Clone)]
pub struct Settings {
    /// How many copies of each body run at once.
    pub threads_per_test: NonZeroU32,
    /// How many times each copy runs.
    pub iterations: NonZeroU32,
    /// The lane that the run is held to.
    pub lane: Option<String>,
    /// What the machine must satisfy.
    pub expect: Option<Condition>,
    /// The time limit of the probe and of each custom fact.
    pub probe_timeout: Duration,
    /// Whether to run what skips hide.
    pub recheck: bool,
    /// The folder for records.
    pub output: Option<PathBuf>,
}

impl Settings {
    /// The variables that [`from_env`](Self::from_env) makes the settings from, unparsed.
    pub fn raw() -> impl std::hash::Hash {
        use variable::{
            EXPECT, ITERATIONS, LANE, OUTPUT, PROBE_TIMEOUT, RECHECK, THREADS_PER_TEST,
        };
        [THREADS_PER_TEST, ITERATIONS, LANE, EXPECT, PROBE_TIMEOUT, RECHECK, OUTPUT]
            .map(std::env::var_os)
    }

    /// Reads the environment. A value that does not parse is an error, and so is an empty one:
    /// a guard that a CI script failed to fill in must not be taken for no guard.
    pub fn from_env() -> Result<Self> {
        refuse_misspelt_guards()?;
        Isolation::from_env()?;
        let threads = read(variable::THREADS_PER_TEST, |text| count(text, MAX_THREADS))?;
        let iterations = read(variable::ITERATIONS, |text| count(text, u32::MAX))?;
        let recheck = read(variable::RECHECK, |text| match text {
            "1" | "true" => Ok(true),
            "0" | "false" => Ok(false),
            _ => Err("expected 1 or 0"),
        })?;
        Ok(Self {
            threads_per_test: threads.unwrap_or(NonZeroU32::MIN),
            iterations: iterations.unwrap_or(NonZeroU32::MIN),
            lane: read(variable::LANE, String::from_str)?,
            expect: read(variable::EXPECT, Condition::from_str)?,
            probe_timeout: read(variable::PROBE_TIMEOUT, parse_duration)?
                .unwrap_or(Duration::from_secs(30)),
            recheck: recheck.unwrap_or(false),
            output: read(variable::OUTPUT, PathBuf::from_str)?,
        })
    }
}

fn count(text: &str, most: u32) -> Result<NonZeroU32, String> {
    let count = text.parse::<NonZeroU32>().ok().filter(|count| count.get() <= most);
    count.ok_or_else(|| format!("expected an integer from 1 to {most}"))
}

/// The parsed value of a variable, if it is set.
pub(crate) fn read<T, E: Display>(
    name: &str,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>> {
    let Some(value) = std::env::var_os(name) else { return Ok(None) };
    let parsed = match value.to_str().map(str::trim) {
        None => Err("it is not UTF-8".to_owned()),
        Some("") => Err("it is empty; give it a value, or unset it".to_owned()),
        Some(text) => parse(text).map_err(|problem| problem.to_string()),
    };
    parsed.map(Some).map_err(|problem| Error::Variable {
        name: name.to_owned(),
        value: value.to_string_lossy().into_owned(),
        problem,
    })
}

fn refuse_misspelt_guards() -> Result<()> {
    const GUARDS: [&str; 2] = ["LANE", "EXPECT"];
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let Some(word) = name.strip_prefix("GPUGATE_") else { continue };
        if let Some(meant) = gpugate_capabilities::nearest(word, GUARDS).filter(|g| *g != word) {
            return Err(Error::Variable {
                problem: format!("did you mean GPUGATE_{meant}?"),
                name: name.into_owned(),
                value: value.to_string_lossy().into_owned(),
            });
        }
    }
    Ok(())
}
