//! The options that choose failures and shape their entries.

use std::path::PathBuf;

use gpugate_capabilities::{Condition, Wildcard};
use gpugate_rules::Bug;

use crate::failure;

/// Which failures to excuse, and how.
#[derive(Debug, clap::Args)]
#[command(about = None)]
pub struct UpdateOptions {
    /// The bug behind the failures; a missing driver and `isolated` need none
    #[arg(long, value_name = "ID")]
    pub bug: Option<Bug>,
    /// Where the bug shows [default: worked out from the machines]
    #[arg(long, value_name = "COND")]
    pub when: Option<Condition>,
    /// Only failures whose message holds this text, which becomes their `matches`
    #[arg(long, value_name = "TEXT", value_parser = telling)]
    pub matching: Option<String>,
    /// Only these tests
    #[arg(long, value_name = "PATTERN")]
    pub tests: Vec<Wildcard>,
    /// The `reason` of the new entries
    #[arg(long, value_name = "TEXT", value_parser = not_blank)]
    pub reason: Option<String>,
    /// The list to add to [default: one that has the bug, the only one, or gpu.toml]
    #[arg(long, value_name = "NAME")]
    pub file: Option<PathBuf>,
}

fn not_blank(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it is empty") } else { Ok(text.to_owned()) }
}

fn telling(text: &str) -> Result<String, &'static str> {
    let too_common = "unrelated failures say that too, so the entry would hide them: give text \
                      that only this failure has";
    not_blank(text).and_then(|text| failure::is_telling(&text).then_some(text).ok_or(too_common))
}
