//! The options of a run, which reach every test binary as environment variables.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use gpugate_capabilities::{Condition, did_you_mean};
use gpugate_rules::SanitizerTool;
use gpugate_rules::notation::{MAX_THREADS, parse_duration};

use crate::error::{Error, Result};
use crate::variable::{self, read};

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
    /// Whether to count what each test gives a device to do.
    pub activity: bool,
    /// The tool of compute-sanitizer that bodies run under.
    pub sanitizer: Option<SanitizerTool>,
    /// How long a test waits for other programs to free a device.
    pub device_wait: Duration,
    /// The folder for records.
    pub output: Option<PathBuf>,
}

impl Settings {
    /// The variables that [`from_env`](Self::from_env) makes the settings from, unparsed.
    pub(crate) fn raw() -> impl std::hash::Hash {
        [
            variable::THREADS_PER_TEST,
            variable::ITERATIONS,
            variable::LANE,
            variable::EXPECT,
            variable::PROBE_TIMEOUT,
            variable::RECHECK,
            variable::ACTIVITY,
            variable::SANITIZER,
            variable::DEVICE_WAIT,
            variable::OUTPUT,
        ]
        .map(std::env::var_os)
    }

    /// Reads the environment. A value that does not parse is an error, and so is an empty one:
    /// a guard that a CI script failed to fill in must not be taken for no guard.
    pub fn from_env() -> Result<Self> {
        refuse_misspelt_guards()?;
        Isolation::from_env()?;
        let threads = read(variable::THREADS_PER_TEST, |text| count(text, MAX_THREADS))?;
        let iterations = read(variable::ITERATIONS, |text| count(text, u32::MAX))?;
        Ok(Self {
            threads_per_test: threads.unwrap_or(NonZeroU32::MIN),
            iterations: iterations.unwrap_or(NonZeroU32::MIN),
            lane: read(variable::LANE, String::from_str)?,
            expect: read(variable::EXPECT, Condition::from_str)?,
            probe_timeout: read(variable::PROBE_TIMEOUT, parse_duration)?
                .unwrap_or(Duration::from_secs(30)),
            recheck: read(variable::RECHECK, switch)?.unwrap_or(false),
            activity: read(variable::ACTIVITY, switch)?.unwrap_or(false),
            sanitizer: read(variable::SANITIZER, SanitizerTool::from_str)?,
            device_wait: read(variable::DEVICE_WAIT, parse_duration)?
                .unwrap_or(Duration::from_secs(60)),
            output: read(variable::OUTPUT, PathBuf::from_str)?,
        })
    }
}

fn switch(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "true" => Ok(true),
        "0" | "false" => Ok(false),
        _ => Err("expected 1 or 0"),
    }
}

fn count(text: &str, most: u32) -> Result<NonZeroU32, String> {
    let count = text.parse::<NonZeroU32>().ok().filter(|count| count.get() <= most);
    count.ok_or_else(|| format!("expected an integer from 1 to {most}"))
}

fn refuse_misspelt_guards() -> Result<()> {
    const GUARDS: [&str; 4] = ["LANE", "EXPECT", "SANITIZER", "ACTIVITY"];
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
