//! What cargo's configuration says about starting tests.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_config2::Config;
use toml_edit::{DocumentMut, Item};

use crate::arguments::Arguments;
use crate::process;

#[derive(Debug)]
pub struct CargoConfig {
    pub runner: TargetRunner,
    /// What the `[env]` table adds to a test's environment.
    pub variables: Vec<(String, OsString)>,
    pub rustdoc: PathBuf,
}

/// What cargo and nextest start a platform's binaries through.
#[derive(Debug)]
pub struct TargetRunner {
    /// The platform.
    pub triple: String,
    /// The runner and its arguments, without any `gpugate wrap`. It may be empty.
    pub words: Vec<OsString>,
    pub source: RunnerSource,
}

/// Where a runner is set. One that `--config` gives outranks a variable, and can be replaced only by
/// a later `--config` that has the same type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunnerSource {
    FileOrVariable,
    OptionAsText,
    OptionAsArray,
}

impl CargoConfig {
    /// The configuration for `triple`, or else for the platform that cargo builds for.
    pub fn read(triple: Option<&str>, arguments: &Arguments) -> Result<Self> {
        let read = || {
            let config = Config::load()?;
            let platform = config.build_target_for_config(triple)?.remove(0);
            config.runner(&platform).map(|runner| (platform.triple().to_owned(), runner, config))
        };
        let (triple, runner, config) = read().context("cannot read cargo's configuration")?;
        let words = runner.into_iter().flat_map(|it| [it.path.into()].into_iter().chain(it.args));
        let mut runner =
            TargetRunner { triple, words: words.collect(), source: RunnerSource::FileOrVariable };
        for option in arguments.values("config") {
            runner.apply(option).with_context(|| format!("cannot read --config {option}"))?;
        }
        runner.drop_wrap();
        if let Some(program) = runner.words.first() {
            ensure!(
                process::is_installed(program.as_ref()),
                "the target runner `{}` is not installed: install it, or change the `runner` that \
                 cargo's configuration gives for {}",
                program.display(),
                runner.triple
            );
        }
        let applied = config
            .env
            .into_iter()
            .filter(|(name, it)| it.force || std::env::var_os(name).is_none());
        let variables = applied.map(|(name, it)| (name, it.value)).collect();
        Ok(Self { runner, variables, rustdoc: config.build.rustdoc.unwrap_or("rustdoc".into()) })
    }
}

impl TargetRunner {
    /// Takes the runner that the value of a `--config` sets, if it does. That is a file or TOML.
    fn apply(&mut self, option: &str) -> Result<()> {
        let (text, base) = match std::path::absolute(option).ok().filter(|path| path.is_file()) {
            // As in `.cargo/config.toml`, a path starts at the folder above the file's own.
            Some(file) => {
                (std::fs::read_to_string(&file)?, file.ancestors().nth(2).map(PathBuf::from))
            }
            None => (option.to_owned(), std::env::current_dir().ok()),
        };
        let document: DocumentMut = text.parse()?;
        let targets = document.get("target").and_then(Item::as_table_like);
        let runners = targets.iter().flat_map(|targets| targets.iter());
        let runners = runners.filter_map(|(key, table)| Some((key, table.get("runner")?)));
        let holds = |key: &str| {
            key.starts_with("cfg(")
                && matches!(target_spec::eval(key, &self.triple), Ok(Some(true)))
        };
        let runners = runners.filter(|(key, _)| *key == self.triple || holds(key));
        let Some((_, runner)) = runners.max_by_key(|(key, _)| *key == self.triple) else {
            return Ok(());
        };
        (self.words, self.source) = match runner.as_array() {
            Some(array) => {
                let words = array.iter().map(|word| word.as_str().map(OsString::from));
                let words = words.collect::<Option<_>>().context("a runner is a list of words")?;
                (words, RunnerSource::OptionAsArray)
            }
            None => {
                let text = runner.as_str().context("a runner is text, or a list of words")?;
                (text.split_whitespace().map(OsString::from).collect(), RunnerSource::OptionAsText)
            }
        };
        let has_folder = |program: &&mut OsString| Path::new(program).components().count() > 1;
        if let Some(program) = self.words.first_mut().filter(has_folder) {
            *program = base.unwrap_or_default().join(&*program).into();
        }
        Ok(())
    }

    fn drop_wrap(&mut self) {
        let is_wrap = |pair: &[OsString]| {
            Path::new(&pair[0]).file_stem().is_some_and(|s| s == "gpugate") && pair[1] == "wrap"
        };
        if let Some(at) = self.words.windows(2).position(is_wrap) {
            self.words.drain(at..at + 2);
        }
    }
}
