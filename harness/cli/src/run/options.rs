//! The options of `gpugate run`.

use std::ffi::OsString;
use std::num::NonZeroU32;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use gpugate_engine::{RunId, Settings, variable};
use gpugate_rules::SanitizerTool;
use gpugate_rules::notation::MAX_THREADS;

use super::stage::RunVariables;
use crate::inventory::{CargoSelection, Extras};
use crate::project::Project;

const EXAMPLES: &str = "\
Examples:
  gpugate run
  gpugate run --features cuda managed       Only tests with `managed` in their names
  gpugate run --doc --examples              Doctests and examples too
  gpugate run --threads-per-test 8 --iterations 20
  gpugate run --activity                    Which tests did no work on the GPU
  gpugate run --sanitizer memcheck
  gpugate run --save-lane h100              Then hold CI to it with --lane h100
  gpugate run --archive-file tests.tar.zst -- --partition hash:1/3";

/// Run the tests under nextest, or `cargo test` if that is missing, and sum up
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RunArgs {
    /// Run each body as this many copies at once
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_THREADS)))]
    threads_per_test: Option<u32>,
    /// Run each copy this many times
    #[arg(long, value_name = "N")]
    iterations: Option<NonZeroU32>,
    /// Record each test's kernel launches, copies and peak memory. Needs the toolkit's CUPTI
    #[arg(long)]
    activity: bool,
    /// Run the bodies under this tool of compute-sanitizer, and fail the tests that it faults
    #[arg(long, value_name = "TOOL", value_parser = sanitizer_tools())]
    sanitizer: Option<SanitizerTool>,
    /// Fail if a test that this saved machine runs is skipped here, or is gone
    #[arg(long, value_name = "NAME")]
    lane: Option<String>,
    /// If the run is green, save this machine and its tests as ci/machines/NAME.json
    #[arg(long, value_name = "NAME", conflicts_with_all = ["lane", "recheck", "sanitizer"])]
    pub save_lane: Option<String>,
    /// Save the lane even if no test that ran is known to use a GPU
    #[arg(long, requires = "save_lane")]
    pub allow_no_gpu_tests: bool,
    /// Also run what `skip` markers and entries hide, to find those that are no longer needed
    #[arg(long)]
    recheck: bool,
    /// Run only the tests whose names hold one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<OsString>,
    /// Arguments for `cargo nextest run`
    #[arg(last = true, value_name = "NEXTEST ARGS")]
    nextest: Vec<OsString>,
    #[command(flatten)]
    selection: CargoSelection,
}

fn sanitizer_tools() -> impl TypedValueParser<Value = SanitizerTool> {
    PossibleValuesParser::new(SanitizerTool::ALL.map(SanitizerTool::name)).try_map(|it| it.parse())
}

impl RunArgs {
    pub(super) fn for_nextest(&self) -> Vec<OsString> {
        [self.selection.arguments(), self.filters.clone(), self.nextest.clone()].concat()
    }

    pub(super) fn extras(&self) -> Extras {
        self.selection.extras.clone()
    }

    /// Overrides the settings that variables gave.
    pub(super) fn apply_to(&self, settings: &mut Settings) {
        let threads = self.threads_per_test.and_then(NonZeroU32::new);
        settings.threads_per_test = threads.unwrap_or(settings.threads_per_test);
        settings.iterations = self.iterations.unwrap_or(settings.iterations);
        settings.lane = self.lane.clone().or(settings.lane.take());
        settings.recheck |= self.recheck;
        settings.activity |= self.activity;
        settings.sanitizer = self.sanitizer.or(settings.sanitizer);
        if self.save_lane.is_some() {
            // A lane is saved from an ordinary run, and cannot be held to itself.
            (settings.lane, settings.recheck) = (None, false);
        }
    }

    /// The lane that the run saves or is held to, if an option names one.
    pub(super) fn lane_name(&self) -> Option<String> {
        self.save_lane.clone().or(self.lane.clone())
    }
}

/// The run's settings, as test binaries take them.
pub fn variables(project: &Project, run: &RunId) -> RunVariables {
    let settings = &project.settings;
    let texts = [
        (variable::THREADS_PER_TEST, Some(settings.threads_per_test.to_string())),
        (variable::ITERATIONS, Some(settings.iterations.to_string())),
        (variable::LANE, settings.lane.clone()),
        (variable::RECHECK, Some(settings.recheck.to_string())),
        (variable::ACTIVITY, settings.activity.then(|| "1".to_owned())),
        (variable::SANITIZER, settings.sanitizer.map(|tool| tool.to_string())),
    ];
    let output = project.workspace.output(settings).into_os_string();
    let set = texts.into_iter().filter_map(|(name, text)| Some((name, text?)));
    let set = set.chain(run.variables()).map(|(name, text)| (name, text.into()));
    set.chain([(variable::OUTPUT, output)]).map(|(name, value)| (name.into(), value)).collect()
}
