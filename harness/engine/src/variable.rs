//! The names of gpugate's environment variables.

use std::fmt::Display;

use crate::error::{Error, Result};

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
/// Whether to count what each test gives a device to do.
pub const ACTIVITY: &str = "GPUGATE_ACTIVITY";
/// The tool of compute-sanitizer that bodies run under.
pub const SANITIZER: &str = "GPUGATE_SANITIZER";
/// How long a test waits for other programs to free a device.
pub const DEVICE_WAIT: &str = "GPUGATE_DEVICE_WAIT";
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
