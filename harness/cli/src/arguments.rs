//! Sorts the arguments for nextest by the step that they are for: a run builds once, then lists,
//! then runs.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use gpugate_rules::Shard;
use lexopt::Arg;

/// What an option is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OptionRole {
    /// It chooses packages.
    Package,
    /// It chooses some of a package's targets.
    Target,
    /// It changes how they are built.
    Build,
    /// It names an archive.
    Archive,
    /// It says where the workspace is.
    Place,
    /// It chooses tests by name.
    Filter,
    /// Building, listing and running all take it.
    Everywhere,
    /// It chooses nextest's own settings, which each of its steps reads.
    Settings,
    /// Listing and running take it.
    List,
    /// Only running takes it.
    Run,
    /// It would keep tests from running, or the build from being used again.
    Refused,
}

/// nextest's options: `=` marks one that takes a value, and a letter after `/` is its short form.
/// Any other is taken to have no separate value, and to be for both listing and running.
#[rustfmt::skip]
const OPTIONS: [(OptionRole, &[&str]); 11] = [
    (OptionRole::Package, &["package/p=", "workspace", "all", "exclude="]),
    (OptionRole::Target, &["lib", "bin=", "bins", "example=", "examples", "test=", "bench=", "benches"]),
    (OptionRole::Build, &[
        "tests", "all-targets", "features/F=", "all-features", "no-default-features", "build-jobs=",
        "release/r", "cargo-profile=", "target=", "target-dir=", "timings", "frozen", "locked",
        "offline", "cargo-quiet", "cargo-verbose", "ignore-rust-version", "future-incompat-report",
        "Z/Z=",
    ]),
    (OptionRole::Archive, &["archive-file=", "archive-format="]),
    (OptionRole::Place, &["manifest-path=", "workspace-remap="]),
    (OptionRole::Filter, &["filterset/E=", "filter-expr=", "platform-filter="]),
    (OptionRole::Everywhere, &["config=", "color="]),
    (OptionRole::Settings, &[
        "profile/P=", "config-file=", "user-config-file=", "tool-config-file=",
        "override-version-check",
    ]),
    (OptionRole::List, &["partition=", "run-ignored=", "verbose/v", "ignore-default-filter", "no-pager"]),
    (OptionRole::Run, &[
        "test-threads/j=", "jobs=", "retries=", "flaky-result=", "fail-fast", "ff", "no-fail-fast",
        "nff", "max-fail=", "debugger=", "tracer=", "no-tests=", "no-capture", "nocapture",
        "stress-count=", "stress-duration=", "failure-output=", "success-output=", "status-level=",
        "final-status-level=", "no-output-indent", "show-progress=", "hide-progress-bar",
        "no-input-handler", "max-progress-running=", "message-format=", "message-format-version=",
    ]),
    (OptionRole::Refused, &[
        "no-run", "help/h", "unit-graph", "cargo-message-format=", "extract-to=", "rerun/R=",
        "extract-overwrite", "persist-extract-tempdir", "cargo-metadata=", "binaries-metadata=",
        "target-dir-remap=", "build-dir-remap=",
    ]),
];

/// One option, or a filter if it has no name.
#[derive(Debug, Clone)]
pub struct Argument {
    pub role: OptionRole,
    pub name: String,
    pub value: Option<OsString>,
}

impl Argument {
    /// The same, under another name.
    pub fn spelt(&self, name: &str) -> OsString {
        let mut word = OsString::from(match name.len() {
            0 => String::new(),
            1 => format!("-{name}"),
            _ => format!("--{name}{}", if self.value.is_some() { "=" } else { "" }),
        });
        word.extend(self.value.as_deref());
        word
    }
}

#[derive(Debug, Clone)]
pub struct Arguments {
    pub options: Vec<Argument>,
    /// What follows a second `--`: libtest's arguments.
    pub libtest: Vec<OsString>,
}

impl Arguments {
    pub fn parse(mut words: Vec<OsString>) -> Result<Self> {
        let separator = words.iter().position(|word| word == "--");
        let libtest = separator.map_or(Vec::new(), |at| words.split_off(at).split_off(1));
        let (mut parser, mut options) = (lexopt::Parser::from_args(words), Vec::new());
        let mut may_be_value = false;
        while let Some(argument) = parser.next()? {
            let follows_unknown_option = std::mem::take(&mut may_be_value);
            let given = match argument {
                Arg::Long(name) => name.to_owned(),
                Arg::Short(letter) => letter.to_string(),
                Arg::Value(filter) => {
                    // Only what is surely a filter may lift a guard. A script's unset "$FILTER"
                    // picks every test, and an option that we do not know may take a value.
                    let is_sure = !filter.is_empty() && !follows_unknown_option;
                    let role = if is_sure { OptionRole::Filter } else { OptionRole::List };
                    options.push(Argument { role, name: String::new(), value: Some(filter) });
                    continue;
                }
            };
            let (role, name, takes_value) =
                look_up(&given).unwrap_or((OptionRole::List, &given, false));
            if role == OptionRole::Refused {
                bail!("`gpugate run` cannot pass --{name} on: use `cargo nextest run` for that");
            }
            let value = match takes_value {
                true => Some(parser.value()?),
                // What follows a short switch is more of them, as in `-rv`.
                false if given.len() == 1 && look_up(&given).is_some() => None,
                false => parser.optional_value(),
            };
            may_be_value = value.is_none() && look_up(&given).is_none();
            options.push(Argument { role, name: name.to_owned(), value });
        }
        Ok(Self { options, libtest })
    }

    /// The options that have any of these roles, in their order.
    pub fn words(&self, roles: &[OptionRole]) -> Vec<OsString> {
        let chosen = self.options.iter().filter(|option| roles.contains(&option.role));
        chosen.map(|option| option.spelt(&option.name)).collect()
    }

    /// The options that have any of these roles, and those that every step takes, in cargo's words.
    /// None of them chooses targets, unless the roles have [`OptionRole::Target`].
    pub fn for_cargo(&self, roles: &[OptionRole]) -> Vec<OsString> {
        let role = |option: &Argument| match option.name.as_str() {
            "tests" | "all-targets" => OptionRole::Target,
            _ => option.role,
        };
        let chosen = self
            .options
            .iter()
            .filter(|it| it.role == OptionRole::Everywhere || roles.contains(&role(it)));
        let spelt = |option: &Argument| {
            option.spelt(match option.name.as_str() {
                "cargo-profile" => "profile",
                "build-jobs" => "jobs",
                "cargo-quiet" => "quiet",
                "cargo-verbose" => "verbose",
                name => name,
            })
        };
        chosen.map(spelt).collect()
    }

    /// The arguments with which `cargo test` takes the targets that nextest would, and no doctests.
    pub fn for_cargo_test(&self) -> Vec<OsString> {
        let mut words =
            self.for_cargo(&[OptionRole::Package, OptionRole::Target, OptionRole::Build]);
        if !self.has(OptionRole::Target) && !self.is_given("tests") {
            words.push("--tests".into());
        }
        words
    }

    /// The cargo profile that they choose, if they do.
    pub fn profile(&self) -> Option<&str> {
        self.values("cargo-profile").last().or(self.is_given("release").then_some("release"))
    }

    /// Whether nextest's standard output is for programs to read.
    pub fn prints_for_programs(&self) -> bool {
        let variable = std::env::var("NEXTEST_MESSAGE_FORMAT").ok();
        self.values("message-format").last().or(variable.as_deref()).is_some_and(|it| it != "human")
    }

    pub fn has(&self, role: OptionRole) -> bool {
        self.options.iter().any(|option| option.role == role)
    }

    pub fn is_given(&self, name: &str) -> bool {
        self.options.iter().any(|option| option.name == name)
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self.options.iter().filter(move |option| option.name == name);
        named.filter_map(|option| option.value.as_ref()?.to_str())
    }

    /// The `Cargo.toml` of the workspace that they are about, if they say.
    pub fn manifest_path(&self) -> Option<PathBuf> {
        let remapped = self.values("workspace-remap").last();
        let remapped = remapped.map(|folder| PathBuf::from(folder).join("Cargo.toml"));
        remapped.or(self.values("manifest-path").last().map(PathBuf::from))
    }

    pub fn shard(&self) -> Result<Option<Shard>> {
        let shard = self.values("partition").last().map(str::parse).transpose();
        shard.map_err(|problem: String| anyhow!("--partition: {problem}"))
    }

    /// Whether they ask for ignored tests, so that none is left out for being ignored.
    pub fn runs_ignored(&self) -> bool {
        self.values("run-ignored").any(|which| which != "default")
            || self.libtest.iter().any(|word| word == "--ignored" || word == "--include-ignored")
    }

    /// Whether they take every test of the chosen packages, or a shard of all those.
    pub fn is_whole(&self) -> bool {
        !self.is_filtered() && !self.has(OptionRole::Target)
    }

    /// Whether they leave out some of a binary's tests, other than for a shard.
    pub fn is_filtered(&self) -> bool {
        self.has(OptionRole::Filter)
            || self.values("run-ignored").any(|which| which.ends_with("only"))
            || has_libtest_filter(&self.libtest)
    }
}

/// Whether libtest's arguments surely leave tests out. A word after an option is taken for its
/// value, unless the option is known to have none.
fn has_libtest_filter(words: &[OsString]) -> bool {
    const FILTERS: [&str; 3] = ["--skip", "--ignored", "--exclude-should-panic"];
    #[rustfmt::skip]
    const SWITCHES: [&str; 7] = [
        "--nocapture", "--no-capture", "--include-ignored", "--exact", "--show-output", "--quiet", "-q",
    ];
    let mut may_be_value = false;
    words.iter().map(|word| word.to_string_lossy()).any(|word| {
        let is_option = word.starts_with('-');
        let takes_value = is_option && !word.contains('=') && !SWITCHES.contains(&&*word);
        let is_value = std::mem::replace(&mut may_be_value, takes_value);
        match is_option {
            true => word.split('=').next().is_some_and(|name| FILTERS.contains(&name)),
            false => !is_value && !word.is_empty(),
        }
    })
}

/// An option's role, its long name, and whether it takes a value.
fn look_up(given: &str) -> Option<(OptionRole, &'static str, bool)> {
    let all =
        OPTIONS.iter().flat_map(|(role, options)| options.iter().map(|option| (*role, *option)));
    all.into_iter().find_map(|(role, option)| {
        let mut names = option.trim_end_matches('=').split('/');
        let long = names.clone().next()?;
        names.any(|name| name == given).then_some((role, long, option.ends_with('=')))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_options_may_share_a_dash() {
        let arguments = Arguments::parse(vec!["-rvj2".into(), "-Pci".into()]).unwrap();
        let words = Vec::from_iter(arguments.options.iter().map(|it| it.spelt(&it.name)));
        assert_eq!(words, ["--release", "--verbose", "--test-threads=2", "--profile=ci"]);
    }

    #[test]
    fn only_what_is_surely_a_filter_counts_as_one() {
        for (words, is_filtered) in [
            ("name", true),
            ("--no-capture name", true),
            ("--option-of-next-year=1 name", true),
            ("--option-of-next-year value", false),
            ("-- name", true),
            ("-- --exact name", true),
            ("-- --skip name", true),
            ("-- --skip=name", true),
            ("-- --ignored", true),
            ("-- --test-threads=1 name", true),
            ("-- --test-threads=1", false),
            ("-- --test-threads 1 --show-output", false),
            ("-- --option-of-next-year value", false),
            ("-- ", false),
        ] {
            let arguments = Arguments::parse(words.split(' ').map(OsString::from).collect());
            assert_eq!(arguments.unwrap().is_filtered(), is_filtered, "{words}");
        }
    }
}
