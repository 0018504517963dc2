//! The cargo target runner that the user has set.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use cargo_config2::Config;

/// What cargo and nextest start a platform's binaries through.
#[derive(Debug)]
pub struct TargetRunner {
    /// The platform.
    pub triple: String,
    /// The runner and its arguments, without any `gpugate wrap`. It may be empty.
    pub words: Vec<OsString>,
}

impl TargetRunner {
    /// The runner of `triple`, or else of the platform that cargo builds for.
    pub fn find(triple: Option<&str>) -> Result<Self> {
        let find = || {
            let config = Config::load()?;
            let platform = config.build_target_for_config(triple)?.remove(0);
            config.runner(&platform).map(|runner| (platform.triple().to_owned(), runner))
        };
        let (triple, runner) = find().context("cannot read cargo's configuration")?;
        let mut words = Vec::new();
        if let Some(runner) = runner {
            words.push(runner.path.into());
            words.extend(runner.args);
        }
        let is_wrap = |pair: &[OsString]| {
            Path::new(&pair[0]).file_stem().is_some_and(|s| s == "gpugate") && pair[1] == "wrap"
        };
        if let Some(at) = words.windows(2).position(is_wrap) {
            words.drain(at..at + 2);
        }
        Ok(Self { triple, words })
    }
}
