//! Holds a whole run to its lane, and saves a lane.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use gpugate_capabilities::{Stack, Wildcard};
use gpugate_exec::read_machine_file;
use gpugate_rules::{BinaryId, Lane, LaneSuite, Test, TestSet, Verdict};

use super::arguments::{Arguments, Role};
use super::stage::Stage;
use crate::probe::whole_catalogue;
use crate::project::Project;
use crate::records::Run;
use crate::report::words;
use crate::user_file::Staged;

/// The binaries of which a run can say what tests they have, if only by lacking them.
pub struct Reach {
    /// If there are none, it is every package.
    packages: Vec<Wildcard>,
    excluded: Vec<Wildcard>,
    /// Those that were built, and that a filter kept from being listed.
    unlisted: BTreeSet<BinaryId>,
}

impl Reach {
    pub fn of(project: &Project, arguments: &Arguments, stage: &Stage, run: &Run) -> Self {
        let name = |spec: &str| Wildcard::new(spec.split('@').next().unwrap_or(spec));
        let mut packages = Vec::from_iter(arguments.values("package").map(name));
        // Inside a member of the workspace, cargo tests that member alone.
        let is_in_member = project.package_folder().is_some_and(|f| f != project.workspace.root);
        if is_in_member && !arguments.has(Role::Package) && !arguments.has(Role::Archive) {
            packages.extend(stage.build.binaries.iter().map(|b| name(&b.target.package)));
        }
        let mut unlisted = stage.gated.clone();
        unlisted.retain(|binary| !run.tests.contains_key(binary));
        Self { packages, excluded: arguments.values("exclude").map(name).collect(), unlisted }
    }

    fn covers(&self, binary: &BinaryId) -> bool {
        let package = binary.0.split("::").next().unwrap_or_default();
        let names = |patterns: &[Wildcard]| patterns.iter().any(|p| p.matches(package));
        (self.packages.is_empty() || names(&self.packages))
            && !names(&self.excluded)
            && !self.unlisted.contains(binary)
    }
}

/// Says which whole sets of the lane's tests the run lacks. Single tests come and go every day.
pub fn losses(lane: &Lane, reach: &Reach, run: &Run) -> Option<String> {
    let mut lost = Vec::new();
    for (binary, saved) in lane.suite.as_ref()?.tests.iter().filter(|(b, _)| reach.covers(b)) {
        let now = functions(run.tests.get(binary).into_iter().flat_map(BTreeMap::keys));
        let sets = lost_sets(&functions(saved), &now);
        lost.extend(sets.into_iter().map(|set| format!("{set} of {binary}")));
    }
    (!lost.is_empty()).then(|| {
        format!(
            "lane `{}` has tests that this build lacks: {}. Is a feature or a package left out? {}",
            lane.name,
            words::some(lost, 8),
            Lane::how_to_save(&lane.name)
        )
    })
}

/// The cases of an rstest function count as one test.
fn functions<'a>(names: impl IntoIterator<Item = &'a String>) -> BTreeSet<String> {
    names.into_iter().map(|name| Test::named(name)).map(|t| t.function.unwrap_or(t.name)).collect()
}

fn lost_sets(saved: &BTreeSet<String>, now: &BTreeSet<String>) -> Vec<String> {
    if now.is_empty() && !saved.is_empty() {
        return vec!["every test".to_owned()];
    }
    fn modules(name: &str) -> impl Iterator<Item = &str> {
        name.match_indices("::").map(|(at, _)| &name[..at])
    }
    let kept: BTreeSet<&str> = now.iter().flat_map(|name| modules(name)).collect();
    let gone = saved.iter().filter_map(|name| modules(name).find(|module| !kept.contains(module)));
    let gone = Vec::from_iter(BTreeSet::from_iter(gone).iter().map(|m| format!("module `{m}`")));
    match saved.len().saturating_sub(now.len()) {
        fewer if gone.is_empty() && fewer >= now.len().max(2) => {
            vec![format!("{fewer} of the {} test functions", saved.len())]
        }
        _ => gone,
    }
}

/// Why a lane cannot be saved, when the machine is to blame.
#[derive(Debug, thiserror::Error)]
#[error("the GPU stack is {0}")]
pub struct BrokenStack(Stack);

/// A lane that is to be saved.
pub struct Saving {
    path: PathBuf,
    earlier: Option<Lane>,
}

impl Saving {
    pub fn prepare(name: &str, project: &Project, arguments: &Arguments) -> Result<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        ensure!(
            name.chars().all(is_plain) && name.starts_with(|c: char| c.is_ascii_alphanumeric()),
            "--save-lane {name:?}: a lane's name is a word of letters, digits, `-`, `_` and `.`"
        );
        ensure!(
            !arguments.is_filtered()
                && !arguments.has(Role::Target)
                && arguments.shard()?.is_none(),
            "--save-lane needs a run of every test: drop the filters, the targets and the partition"
        );
        let path = project.workspace.machines().join(format!("{name}.json"));
        let earlier = path.exists().then(|| read_machine_file(&path, &project.workspace.root));
        Ok(Self { earlier: earlier.transpose()?, path })
    }

    /// Writes the lane after a green run, and gives its file. What the run could not see of the
    /// suite stays as it was.
    pub fn save(self, project: &Project, reach: &Reach, run: &Run) -> Result<PathBuf> {
        let mut machine = whole_catalogue(project.settings.probe_timeout).machine;
        let had_gpu = self.earlier.as_ref().is_some_and(|lane| lane.machine.stack == Stack::Usable);
        match machine.stack {
            Stack::Broken { .. } => bail!(BrokenStack(machine.stack)),
            Stack::Absent { .. } if had_gpu => bail!(
                "it has a GPU, and here the GPU stack is {}. If that is intended, delete {} first",
                machine.stack,
                self.path.display()
            ),
            _ => {}
        }
        run.machine.iter().for_each(|seen| machine.merge(seen));

        let mut suite = LaneSuite::default();
        if let Some(Lane { machine: mut earlier, suite: Some(saved), .. }) = self.earlier {
            suite.tests = saved.tests.into_iter().filter(|(b, _)| !reach.covers(b)).collect();
            let is_unseen = |binary: &BinaryId, name: &String| {
                let test = run.tests.get(binary).and_then(|tests| tests.get(name));
                test.map_or(!reach.covers(binary), |test| test.results.is_empty())
            };
            for (binary, names) in &saved.body_skips {
                let unseen = names.iter().filter(|name| is_unseen(binary, name));
                unseen.for_each(|name| add(&mut suite.body_skips, binary, name));
            }
            // The binaries that were left out need the facts that they had.
            if !suite.tests.is_empty() && earlier.devices.len() == machine.devices.len() {
                earlier.merge(&machine);
                machine.merge(&earlier);
            }
        }
        for (binary, name, test) in run.tests() {
            add(&mut suite.tests, binary, name);
            if test.results.iter().any(|result| result.judgement.verdict == Verdict::Skip) {
                add(&mut suite.body_skips, binary, name);
            }
        }
        let lane = Lane { name: String::new(), machine, suite: Some(suite) };
        Staged::new(&self.path, &(serde_json::to_string_pretty(&lane)? + "\n"))?.commit()?;
        Ok(self.path)
    }
}

fn add(set: &mut TestSet, binary: &BinaryId, name: &str) {
    set.entry(binary.clone()).or_default().insert(name.to_owned());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_sets_count_as_lost() {
        let lost = |saved: &str, now: &str| {
            let set =
                |text: &str| functions(&Vec::from_iter(text.split_whitespace().map(str::to_owned)));
            lost_sets(&set(saved), &set(now)).join(", ")
        };
        assert_eq!(lost("a b", ""), "every test");
        assert_eq!(lost("a gpu::b gpu::deep::c", "a"), "module `gpu`");
        assert_eq!(lost("m::a m::gpu::b", "m::a"), "module `m::gpu`");
        assert_eq!(lost("a b c d", "a b"), "2 of the 4 test functions");
        assert_eq!(lost("a b", "a"), "");
        assert_eq!(lost("a b c", "x y z"), "");
        assert_eq!(lost("a f::case_1 f::case_2 f::case_3", "a"), "");
    }
}
