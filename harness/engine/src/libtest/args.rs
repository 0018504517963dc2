//! libtest's command line. libtest-mimic's own parser refuses a second filter and `--no-capture`,
//! so its arguments are filled in here.

use std::ffi::OsString;
use std::num::NonZeroUsize;

use lexopt::prelude::*;
use libtest_mimic::{Arguments, ColorSetting, FormatSetting};

use crate::planning::{EXCLUSIVE_TAG, PlannedTest};
use crate::protocol::{IgnoredTests, Invocation};

const HELP: &str = "\
A test binary on gpugate. It takes libtest's arguments:

  [FILTER]...            Run the tests whose names hold any of these
  --exact                Match whole names
  --skip FILTER          Leave out the tests whose names hold this
  --ignored              Run only ignored tests; one that the machine cannot run fails
  --include-ignored      Run `#[ignore]`d tests too
  --list                 List the tests
  --no-capture           Print output as it comes
  --show-output          Print the output of passing tests
  --test-threads N       Run this many tests at once
  --format pretty|terse|json, --quiet, --color auto|always|never, --logfile PATH
";

#[derive(Debug, Default)]
pub(crate) struct LibtestArgs {
    /// What libtest-mimic needs for printing and scheduling. It is given no filter.
    pub mimic: Arguments,
    pub ignored: IgnoredTests,
    filters: Vec<String>,
    skips: Vec<String>,
    is_exact: bool,
}

/// A name without the tag that listing gave it.
pub fn untagged(name: &str) -> &str {
    let tag = name.strip_prefix('[').and_then(|name| name.strip_prefix(EXCLUSIVE_TAG));
    tag.and_then(|name| name.strip_prefix("] ")).unwrap_or(name)
}

impl LibtestArgs {
    pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, lexopt::Error> {
        let mut args = Self::default();
        let mut parser = lexopt::Parser::from_args(arguments);
        while let Some(argument) = parser.next()? {
            match argument {
                Value(filter) => args.filters.push(untagged(&filter.string()?).to_owned()),
                Long("skip") => args.skips.push(untagged(&parser.value()?.string()?).to_owned()),
                Long("exact") => args.is_exact = true,
                Long("ignored") => args.ignored = IgnoredTests::Only,
                Long("include-ignored") => args.ignored = IgnoredTests::Included,
                Long("list") => args.mimic.list = true,
                Long("test") => args.mimic.test = true,
                Long("bench") => args.mimic.bench = true,
                Long("nocapture" | "no-capture") => args.mimic.nocapture = true,
                Long("show-output") => args.mimic.show_output = true,
                Short('q') | Long("quiet") => args.mimic.quiet = true,
                Long("logfile") => args.mimic.logfile = Some(parser.value()?.string()?),
                Long("test-threads") => args.mimic.test_threads = Some(threads(parser.value()?)?),
                Long("color") => args.mimic.color = Some(parser.value()?.parse_with(color)?),
                Long("format") => args.mimic.format = Some(parser.value()?.parse_with(format)?),
                Short('Z') => drop(parser.value()?),
                Long("report-time") => {}
                Short('h') | Long("help") => {
                    print!("{HELP}");
                    std::process::exit(0);
                }
                _ => return Err(argument.unexpected()),
            }
        }
        if let (None, Some(count)) =
            (args.mimic.test_threads, std::env::var_os("RUST_TEST_THREADS"))
        {
            let count = threads(count).map_err(|error| format!("RUST_TEST_THREADS: {error}"))?;
            args.mimic.test_threads = Some(count);
        }
        args.mimic.nocapture |= std::env::var_os("RUST_TEST_NOCAPTURE").is_some_and(|v| v != "0");
        Ok(args)
    }

    /// The one test that is asked for by its whole name, as nextest does.
    pub fn only_test(&self) -> Option<&str> {
        match &self.filters[..] {
            [name] if self.is_exact && self.skips.is_empty() => Some(name),
            _ => None,
        }
    }

    pub fn invocation(&self) -> Invocation {
        let is_retry = std::env::var_os("NEXTEST_ATTEMPT").is_some_and(|attempt| attempt != "1");
        Invocation { ignored: self.ignored, is_retry }
    }

    pub fn has_filters(&self) -> bool {
        !self.filters.is_empty()
    }

    /// Whether it is selected, and not left out as `#[ignore]`d.
    pub fn runs(&self, test: &PlannedTest) -> bool {
        self.selects(&test.name, test.is_listed_as_ignored())
            && (test.ignored.is_none() || self.ignored != IgnoredTests::LeftOut)
    }

    pub fn selects(&self, name: &str, is_listed_as_ignored: bool) -> bool {
        let matches =
            |text: &String| if self.is_exact { name == text } else { name.contains(text) };
        (self.filters.is_empty() || self.filters.iter().any(matches))
            && !self.skips.iter().any(matches)
            && (is_listed_as_ignored || self.ignored != IgnoredTests::Only)
    }
}

fn threads(text: OsString) -> Result<usize, lexopt::Error> {
    text.parse().map(NonZeroUsize::get)
}

fn color(word: &str) -> Result<ColorSetting, &'static str> {
    match word {
        "auto" => Ok(ColorSetting::Auto),
        "always" => Ok(ColorSetting::Always),
        "never" => Ok(ColorSetting::Never),
        _ => Err("expected auto, always or never"),
    }
}

fn format(word: &str) -> Result<FormatSetting, &'static str> {
    match word {
        "pretty" => Ok(FormatSetting::Pretty),
        "terse" => Ok(FormatSetting::Terse),
        "json" => Ok(FormatSetting::Json),
        _ => Err("expected pretty, terse or json"),
    }
}
