//! Refuses a nextest configuration under which `gpugate wrap` would list tests, and then not run them.
//!
//! A `run-wrapper` script takes the target runner's place unless it says otherwise. The binary would
//! then be asked for names that only `wrap` knows, find no such test, and pass.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use gpugate_engine::sys::Process;
use toml_edit::{DocumentMut, Item};

/// Checks the configuration of the nextest that is listing this binary, if one is.
pub fn check() -> Result<()> {
    let (Ok(run), Some(root)) =
        (std::env::var("NEXTEST_RUN_ID"), std::env::var_os("NEXTEST_WORKSPACE_ROOT"))
    else {
        return Ok(());
    };
    let (words, folder) =
        Process::that_set("NEXTEST_RUN_ID", &run).command_line().unwrap_or_default();
    let own = values(&words, "--config-file").last().map(|file| folder.join(file));
    let tools = values(&words, "--tool-config-file").filter_map(|it| it.split_once(':'));
    let files = [own.unwrap_or(Path::new(&root).join(".config/nextest.toml"))];
    let files = files.into_iter().chain(tools.map(|(_, file)| PathBuf::from(file)));
    let profile = values(&words, "--profile").chain(values(&words, "-P")).last().map(str::to_owned);
    let profile = profile.or(std::env::var("NEXTEST_PROFILE").ok()).unwrap_or_default();

    for file in files.filter(|file| file.is_file()) {
        let read = || anyhow::Ok(std::fs::read_to_string(&file)?.parse::<DocumentMut>()?);
        let config = read().with_context(|| format!("cannot read {}", file.display()))?;
        if let Some(name) = displacing_script(config.as_item(), &profile) {
            bail!(
                "{}: the wrapper script `{name}` and `gpugate wrap` would not both run, so tests \
                 could pass unchecked: add `target-runner = \"around-wrapper\"` to \
                 [scripts.wrapper.{name}]",
                file.display()
            );
        }
    }
    Ok(())
}

/// The values of an option, however it is spelt.
fn values<'a>(words: &'a [String], option: &'a str) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(move |(at, word)| match word.strip_prefix(option)? {
        "" => words.get(at + 1).map(String::as_str),
        rest => rest.strip_prefix('=').or((!option.starts_with("--")).then_some(rest)),
    })
}

/// A `run-wrapper` of this profile, or of one that it inherits from, that does not go together with
/// the target runner.
fn displacing_script<'a>(config: &'a Item, profile: &'a str) -> Option<&'a str> {
    let table = |name: &str| config.get("profile")?.get(name);
    let parent = |name: &&str| table(name)?.get("inherits")?.as_str();
    // nextest has refused profiles that inherit in a circle.
    let profiles = std::iter::successors(Some(profile), parent).chain(["default"]);
    let rules = profiles.filter_map(|name| table(name)?.get("scripts"));
    let rules = rules.flat_map(|rules| (0..).map_while(|index: usize| rules.get(index)));
    let mut used = rules.filter_map(|rule| rule.get("run-wrapper")?.as_str());
    used.find(|name| {
        let setting =
            || config.get("scripts")?.get("wrapper")?.get(name)?.get("target-runner")?.as_str();
        !matches!(setting(), Some("around-wrapper" | "within-wrapper"))
    })
}
