//! The options of `gpugate run`.

use std::ffi::OsString;
use std::num::NonZeroU32;

use clap::value_parser;
use gpugate_engine::{RunId, variable};
use gpugate_rules::notation::MAX_THREADS;

use super::stage::Variables;
use crate::inventory::CargoSelection;
use crate::project::Project;

const EXAMPLES: &str = "\
Examples:
  gpugate run
  gpugate run --features cuda managed       Only tests with `managed` in their names
  gpugate run --threads-per-test 8 --iterations 20
  gpugate run --save-lane h100              Then hold CI to it with --lane h100
  gpugate run --archive-file tests.tar.zst -- --partition hash:1/3";

/// Run the tests under nextest, or `cargo test` if that is missing, and sum up
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Run each body as this many copies at once
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_THREADS)))]
    threads_per_test: Option<u32>,
    /// Run each copy this many times
    #[arg(long, value_name = "N")]
    iterations: Option<NonZeroU32>,
    /// Fail if a test that this saved machine runs is skipped here, or is gone
    #[arg(long, value_name = "NAME")]
    lane: Option<String>,
    /// If the run is green, save this machine and its tests as ci/machines/NAME.json
    #[arg(long, value_name = "NAME", conflicts_with_all = ["lane", "recheck"])]
    pub save_lane: Option<String>,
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

impl Args {
    pub(super) fn for_nextest(&self) -> Vec<OsString> {
        [self.selection.arguments(), self.filters.clone(), self.nextest.clone()].concat()
    }

    /// The lane that the run is held to. One that is being saved again cannot be held to itself.
    pub(super) fn lane<'a>(&'a self, project: &'a Project) -> Option<&'a str> {
        let named = self.lane.as_deref().or(project.settings.lane.as_deref());
        named.filter(|_| self.save_lane.is_none())
    }

    /// The options, as test binaries take them.
    pub(super) fn variables(&self, project: &Project, run: &RunId) -> Variables {
        let recheck = self.recheck || project.settings.recheck && self.save_lane.is_none();
        let texts = [
            (variable::THREADS_PER_TEST, self.threads_per_test.map(|count| count.to_string())),
            (variable::ITERATIONS, self.iterations.map(|count| count.to_string())),
            (variable::LANE, self.lane(project).map(str::to_owned)),
            (variable::RECHECK, Some(recheck.to_string())),
        ];
        let output = project.workspace.output(&project.settings).into_os_string();
        let set = texts.into_iter().filter_map(|(name, text)| Some((name, text?)));
        let set = set.chain(run.variables()).map(|(name, text)| (name, text.into()));
        set.chain([(variable::OUTPUT, output)]).map(|(name, value)| (name.into(), value)).collect()
    }
}
