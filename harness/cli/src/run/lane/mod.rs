//! Holds a whole run to its lane, and saves a lane.

mod losses;
mod saving;

use std::collections::BTreeSet;

use gpugate_capabilities::Wildcard;
use gpugate_rules::{BinaryId, Planned};
pub use losses::losses;
pub use saving::{BrokenStack, Saving};

use super::arguments::{Arguments, Role};
use super::stage::Stage;
use crate::project::Project;
use crate::records::{RunRecords, TestRecords};

/// The binaries of which a run can say what tests they have, if only by lacking them.
pub struct Reach {
    /// If there are none, it is every package.
    packages: Vec<Wildcard>,
    excluded: Vec<Wildcard>,
    /// Those that were built, and that a filter kept from being listed.
    unlisted: BTreeSet<BinaryId>,
    runs_ignored: bool,
}

impl Reach {
    pub fn of(project: &Project, arguments: &Arguments, stage: &Stage, run: &RunRecords) -> Self {
        let name = |spec: &str| Wildcard::new(spec.split('@').next().unwrap_or(spec));
        let mut packages = Vec::from_iter(arguments.values("package").map(name));
        // Inside a member of the workspace, cargo tests that member alone.
        let is_in_member = project.package_folder().is_some_and(|f| f != project.workspace.root);
        if is_in_member && !arguments.has(Role::Package) && !arguments.has(Role::Archive) {
            packages.extend(stage.build.binaries.iter().map(|b| name(&b.target.package)));
        }
        let mut unlisted = stage.gated.clone();
        unlisted.retain(|binary| !run.tests.contains_key(binary));
        let excluded = arguments.values("exclude").map(name).collect();
        Self { packages, excluded, unlisted, runs_ignored: arguments.runs_ignored() }
    }

    fn ignores(&self, test: &TestRecords) -> bool {
        !self.runs_ignored && matches!(test.plan, Some(Planned::Ignored(_)))
    }

    fn covers(&self, binary: &BinaryId) -> bool {
        let package = binary.0.split("::").next().unwrap_or_default();
        let names = |patterns: &[Wildcard]| patterns.iter().any(|p| p.matches(package));
        (self.packages.is_empty() || names(&self.packages))
            && !names(&self.excluded)
            && !self.unlisted.contains(binary)
    }
}
