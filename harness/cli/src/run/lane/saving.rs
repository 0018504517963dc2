//! `gpugate run --save-lane`.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use gpugate_capabilities::Stack;
use gpugate_engine::read_machine_file;
use gpugate_rules::{BinaryId, Lane, LaneSuite, TestSet, Verdict};

use super::Reach;
use crate::probe::whole_catalogue;
use crate::project::Project;
use crate::records::RunRecords;
use crate::run::arguments::Arguments;
use crate::user_file::StagedFile;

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
            arguments.is_whole() && arguments.shard()?.is_none(),
            "--save-lane needs a run of every test: drop the filters, the targets and the partition"
        );
        let path = project.workspace.machines().join(format!("{name}.json"));
        let earlier = path.exists().then(|| read_machine_file(&path, &project.workspace.root));
        Ok(Self { earlier: earlier.transpose()?, path })
    }

    /// Writes the lane after a green run, and gives its file. What the run could not see of the
    /// suite stays as it was.
    pub fn save(self, project: &Project, reach: &Reach, run: &RunRecords) -> Result<PathBuf> {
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
            let beyond = |set: TestSet| set.into_iter().filter(|(b, _)| !reach.covers(b)).collect();
            (suite.tests, suite.ignored) = (beyond(saved.tests), beyond(saved.ignored));
            let is_unseen = |binary: &BinaryId, name: &String| {
                let test = run.records_of(binary, name);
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
            if reach.ignores(test) {
                add(&mut suite.ignored, binary, name);
            }
            if test.results.iter().any(|result| result.judgement.verdict == Verdict::Skip) {
                add(&mut suite.body_skips, binary, name);
            }
        }
        let lane = Lane { suite: Some(suite), ..Lane::of("", machine) };
        StagedFile::new(&self.path, &(serde_json::to_string_pretty(&lane)? + "\n"))?.commit()?;
        Ok(self.path)
    }
}

fn add(set: &mut TestSet, binary: &BinaryId, name: &str) {
    set.entry(binary.clone()).or_default().insert(name.to_owned());
}
