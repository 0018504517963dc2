//! Finds what fails a run, whatever its runner says. A check that was asked for and could not be
//! made is such a failure.

use std::borrow::Cow;

use gpugate_capabilities::{Machine, Stack};
use gpugate_rules::{Guards, Harness, Lane, Planned, Planner, SealRecord};
use nextest_metadata::NextestExitCode;

use super::stage::Stage;
use crate::arguments::Arguments;
use crate::inventory::{CargoSelection, Extras, dropped};
use crate::lane::{self, BuiltSuite};
use crate::process;
use crate::project::Project;
use crate::records::RunRecords;
use crate::words::first_few;

/// A run whose tests have ended.
pub struct EndedRun<'a> {
    pub project: &'a Project,
    pub arguments: &'a Arguments,
    pub extras: &'a Extras,
    pub lane: Option<&'a Lane>,
    pub stage: &'a Stage,
    pub run: &'a RunRecords,
}

impl EndedRun<'_> {
    /// Adds what is wrong with the run to `seal`, and what was left unchecked.
    pub fn check(&self, built: &BuiltSuite, seal: &mut SealRecord) {
        if let Some(code) = process::interruption() {
            seal.complaints.push("the run was interrupted".to_owned());
            seal.exit = code.into();
            return;
        }
        if seal.exit == NextestExitCode::NO_TESTS_RUN {
            seal.complaints.push("no test was selected, or only ignored ones".to_owned());
        }
        self.check_machine(seal);
        self.check_lane_tests(built, seal);
        seal.complaints.extend(dropped::complaints(self.project, &self.stage.build));
        seal.caveats.extend(self.stage.caveats(self.run));
    }

    /// The guards fail GPU tests, and so would say nothing of a build that has none.
    fn check_machine(&self, seal: &mut SealRecord) {
        let guards = Guards { expect: self.project.settings.expect.as_ref(), lane: self.lane };
        if seal.exit != 0 || guards.expect.is_none() && guards.lane.is_none() {
            return;
        }
        let (machine, names) = (&*self.machine(), &self.project.workspace.config.conditions);
        seal.complaints.extend(guards.missing_gpu(machine));
        match guards.unmet(&Planner { machine, names, harness: Harness::Gpugate }) {
            Some(unmet) if self.arguments.is_whole() => seal.complaints.push(unmet),
            Some(unmet) => seal.caveats.push(format!("{unmet}. The filter picked no GPU test")),
            None => {}
        }
    }

    /// The machine as the test binaries saw it, or else as they would.
    fn machine(&self) -> Cow<'_, Machine> {
        let seen = self.run.machine.as_ref().filter(|machine| machine.stack != Stack::Unprobed);
        seen.map(Cow::Borrowed).unwrap_or_else(|| {
            let (settings, config) = (&self.project.settings, &self.project.workspace.config);
            let facts = settings.expect.iter().flat_map(|expect| expect.facts(&config.conditions));
            let prober = self.stage.build.prober(settings.probe_timeout);
            let mut probe = prober.run();
            prober.read_facts(&mut probe, &Vec::from_iter(facts));
            Cow::Owned(probe.machine)
        })
    }

    fn check_lane_tests(&self, built: &BuiltSuite, seal: &mut SealRecord) {
        let Some(lane) = self.lane else { return };
        let name = &lane.name;
        if !self.arguments.is_whole() {
            return seal.caveats.push(format!(
                "a filter or a target was given, so lane `{name}` was not checked for lost tests"
            ));
        }
        if lane.suite.is_none() {
            seal.caveats.push(format!(
                "lane `{name}` names no tests, so it was not checked for lost ones: \
                 `gpugate run --save-lane {name}` adds them"
            ));
        } else if seal.filtered {
            seal.caveats.push(format!(
                "nextest's default filter left tests out of this run of lane `{name}`"
            ));
        }
        let left_out = built.packages_left_out(lane);
        if !left_out.is_empty() {
            let packages = first_few(left_out, 8);
            seal.caveats.push(format!("this run left out packages of lane `{name}`: {packages}"));
        }
        seal.complaints.extend(lane::losses(lane, built));
    }

    /// The tests that the run found in the build.
    pub fn built_suite(&self, seal: &SealRecord) -> BuiltSuite {
        let mut built = BuiltSuite::new(self.project, &self.cargo_selection(), &self.stage.build);
        let runs_ignored = self.arguments.runs_ignored();
        for (binary, name, test) in self.run.tests() {
            match test.plan {
                Some(Planned::Ignored(_)) if !runs_ignored => built.add_ignored(binary, name),
                _ => built.add(binary, name),
            }
        }
        // A filter can keep a whole binary from being listed.
        let unlisted = self.stage.gated.iter().filter(|id| !self.run.tests.contains_key(id));
        unlisted.filter(|_| seal.filtered).for_each(|binary| built.leave_out(binary));
        built
    }

    /// The packages and features that the arguments choose, before or after `--`.
    fn cargo_selection(&self) -> CargoSelection {
        let all = |name| Vec::from_iter(self.arguments.values(name).map(str::to_owned));
        let is_given = |name| self.arguments.is_given(name);
        CargoSelection {
            package: all("package"),
            workspace: is_given("workspace") || is_given("all"),
            exclude: all("exclude"),
            extras: self.extras.clone(),
            features: all("features"),
            all_features: is_given("all-features"),
            no_default_features: is_given("no-default-features"),
            archive_file: is_given("archive-file").then(|| all("archive-file").concat().into()),
            ..CargoSelection::default()
        }
    }
}
