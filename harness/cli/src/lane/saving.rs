//! Writes a lane: all of it after a run, or only its list of tests after a build.

use std::mem::discriminant;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use gpugate_capabilities::probe::Prober;
use gpugate_capabilities::{Machine, Size, Stack};
use gpugate_engine::read_machine_file;
use gpugate_rules::{Activity, BinaryId, Lane, LaneSuite, ResultRecord, TestSet, Verdict};

use super::built::{BuiltSuite, contains, insert};
use super::functions::function_of;
use crate::probe::whole_catalogue_by;
use crate::project::Project;
use crate::records::RunRecords;
use crate::user_file::StagedFile;
use crate::words::{count, first_few};

/// Peaks are rounded up to this, so that saving a lane again changes few lines.
const PEAK_STEP: u64 = 64 << 20;

/// Why a lane cannot be saved, when the machine is to blame.
#[derive(Debug, thiserror::Error)]
#[error("the GPU stack is {0}")]
pub struct BrokenStack(Stack);

/// `gpugate run --save-lane`.
pub struct LaneSaver {
    path: PathBuf,
    earlier: Option<Lane>,
    allows_no_gpu_tests: bool,
}

impl LaneSaver {
    pub fn prepare(name: &str, allows_no_gpu_tests: bool, project: &Project) -> Result<Self> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        ensure!(
            name.chars().all(is_plain) && name.starts_with(|c: char| c.is_ascii_alphanumeric()),
            "--save-lane {name:?}: a lane's name is a word of letters, digits, `-`, `_` and `.`"
        );
        ensure!(
            project.settings.sanitizer.is_none(),
            "--save-lane needs an ordinary run: unset GPUGATE_SANITIZER"
        );
        let path = path_of(name, project);
        let earlier = path.exists().then(|| read_machine_file(&path, &project.workspace.root));
        Ok(Self { earlier: earlier.transpose()?, path, allows_no_gpu_tests })
    }

    /// The lane that this one replaces.
    pub fn earlier(&self) -> Option<&Lane> {
        self.earlier.as_ref()
    }

    /// Writes the lane after a green run, and gives its file. What the run could not see of the
    /// suite stays as it was.
    pub fn save(
        &self,
        project: &Project,
        prober: &Prober,
        built: &BuiltSuite,
        run: &RunRecords,
    ) -> Result<&Path> {
        let machine = self.machine(prober, built, run)?;
        self.require_gpu_test(built, run)?;
        let mut lane = match self.earlier.clone() {
            Some(earlier) => Lane { machine, ..earlier },
            None => Lane::of("", machine),
        };
        let earlier = adopt_tests(&mut lane, built, project)?;
        let suite = lane.suite.get_or_insert_default();
        if project.settings.activity {
            require_activity(run)?;
            suite.worked.get_or_insert_default();
        }
        for (binary, name, test) in run.tests() {
            let results = &test.results;
            if results.is_empty() {
                if test.is_meant_to_run() && !contains(&earlier.tests, binary, name) {
                    insert(&mut suite.filtered_out, binary, name);
                }
                continue;
            }
            let skipped = results.iter().any(|result| result.judgement.verdict == Verdict::Skip);
            set_member(&mut suite.body_skips, binary, name, skipped);
            set_member(&mut suite.filtered_out, binary, name, false);
            if let Some((worked, did)) =
                suite.worked.as_mut().zip(results.iter().filter_map(did_work).min())
            {
                set_member(worked, binary, name, did && !skipped);
            }
            if let Some(Size(peak)) = results.iter().filter_map(|it| it.measured.peak_memory).max()
            {
                let peaks = lane.peaks.entry(binary.clone()).or_default();
                peaks.insert(name.to_owned(), Size(peak.next_multiple_of(PEAK_STEP)));
            }
        }
        stage(&lane, &self.path)?.commit()?;
        Ok(&self.path)
    }

    /// Every fact that this process can read, and those that the test binaries read.
    fn machine(&self, prober: &Prober, built: &BuiltSuite, run: &RunRecords) -> Result<Machine> {
        let mut machine = whole_catalogue_by(prober).machine;
        if let Some(seen) = &run.machine {
            // The tests' view counts, and cargo may have given them another mask or library path.
            let gist = |machine: &Machine| (discriminant(&machine.stack), machine.devices.len());
            match seen.stack != Stack::Unprobed && gist(seen) != gist(&machine) {
                true => machine = seen.clone(),
                false => machine.merge(seen),
            }
        }
        match machine.stack {
            Stack::Broken { .. } => bail!(BrokenStack(machine.stack)),
            Stack::Absent { .. } if self.had_gpu() => bail!(
                "it has a GPU, and here the GPU stack is {}. If that is intended, delete {} first",
                machine.stack,
                self.path.display()
            ),
            _ => {}
        }
        // The binaries that were left out need the facts that they had.
        if let Some(Lane { machine: earlier, .. }) = &self.earlier
            && self.earlier_binaries().any(|binary| !built.covers(binary))
            && earlier.devices.len() == machine.devices.len()
        {
            let mut earlier = earlier.clone();
            earlier.merge(&machine);
            machine.merge(&earlier);
        }
        Ok(machine)
    }

    /// A lane in which no GPU test ran would hold its runners to nothing. A run that leaves out part
    /// of an earlier lane need not have one, and nor need a run of a lane that never had a GPU.
    fn require_gpu_test(&self, built: &BuiltSuite, run: &RunRecords) -> Result<()> {
        let used_gpu = |result: &ResultRecord| {
            result.judgement.verdict != Verdict::Skip
                && (!result.devices.is_empty() || did_work(result) == Some(true))
        };
        let is_partial = self.earlier_binaries().any(|binary| {
            !built.covers(binary) || run.seal.as_ref().is_some_and(|seal| seal.filtered)
        });
        ensure!(
            self.allows_no_gpu_tests
                || is_partial
                || self.earlier.is_some() && !self.had_gpu()
                || run.tests().flat_map(|(.., test)| &test.results).any(used_gpu),
            "no GPU test ran. Is the GPU there, and are the features on? A plain #[test] counts \
             once a skiplist says that it needs a GPU. To save the lane as it is, add \
             --allow-no-gpu-tests"
        );
        Ok(())
    }

    fn had_gpu(&self) -> bool {
        self.earlier.as_ref().is_some_and(|lane| lane.machine.stack == Stack::Usable)
    }

    fn earlier_binaries(&self) -> impl Iterator<Item = &BinaryId> {
        self.earlier.iter().flat_map(|lane| &lane.suite).flat_map(|suite| suite.tests.keys())
    }
}

/// `gpugate plan --update-lane`: gives the lanes this build's tests, and keeps their machines.
/// Returns a line for each, which says what changed.
pub fn update_tests(lanes: Vec<Lane>, built: &BuiltSuite, project: &Project) -> Result<String> {
    let (mut files, mut changes) = (Vec::new(), String::new());
    for mut lane in lanes {
        ensure!(
            BuiltSuite::is_for_platform_of(&lane),
            "lane `{}` is for another system or processor, where other tests may be built: update \
             it on such a machine, which needs no GPU",
            lane.name
        );
        let earlier = adopt_tests(&mut lane, built, project)?;
        let suite = lane.suite.get_or_insert_default();
        let (added, removed) = (only_in(suite, &earlier), only_in(&earlier, suite));
        changes += &format!(
            "{}: {} added, {} removed",
            lane.name,
            count(added.len(), "test"),
            removed.len()
        );
        changes += &if removed.is_empty() {
            "\n".into()
        } else {
            format!(": {}\n", first_few(removed, 8))
        };
        files.push(stage(&lane, &path_of(&lane.name, project))?);
    }
    files.into_iter().try_for_each(StagedFile::commit)?;
    Ok(changes)
}

/// The tests that `suite` has and does not ignore, and `other` lacks or ignores.
fn only_in(suite: &LaneSuite, other: &LaneSuite) -> Vec<String> {
    let has = |suite: &LaneSuite, binary, name| {
        contains(&suite.tests, binary, name) && !contains(&suite.ignored, binary, name)
    };
    let all =
        suite.tests.iter().flat_map(|(binary, names)| names.iter().map(move |it| (binary, it)));
    let only = all.filter(|(binary, name)| has(suite, binary, name) && !has(other, binary, name));
    only.map(|(binary, name)| format!("{binary} {name}")).collect()
}

/// Replaces the lane's tests by the build's, for the binaries that the build covers. What is known
/// of a test that stays is kept. Returns the suite as it was.
fn adopt_tests(lane: &mut Lane, built: &BuiltSuite, project: &Project) -> Result<LaneSuite> {
    let suite = lane.suite.get_or_insert_default();
    let earlier = suite.clone();
    suite.has_skiplists = !project.workspace.skiplist_files()?.is_empty();
    for package in built.packages.keys() {
        match &built.options {
            Some(options) => suite.options.insert(package.clone(), options.clone()),
            None => suite.options.remove(package),
        };
    }
    let functions = TestSet::from_iter(built.tests.iter().map(|(binary, names)| {
        let is_function = |path: &str| built.source_of(binary).is_some_and(|it| it.defines(path));
        let paths = names.iter().map(|name| function_of(name, is_function));
        (binary.clone(), paths.filter(|path| is_function(path)).map(str::to_owned).collect())
    }));
    for (saved, now) in [
        (&mut suite.tests, &built.tests),
        (&mut suite.ignored, &built.ignored),
        (&mut suite.functions, &functions),
    ] {
        saved.retain(|binary, _| !built.covers(binary));
        saved.extend(now.clone());
    }
    let tests = &suite.tests;
    for set in [&mut suite.body_skips, &mut suite.filtered_out].into_iter().chain(&mut suite.worked)
    {
        set.retain(|binary, names| {
            names.retain(|name| contains(tests, binary, name));
            !names.is_empty()
        });
    }
    lane.peaks.retain(|binary, peaks| {
        peaks.retain(|name, _| contains(tests, binary, name));
        !peaks.is_empty()
    });
    Ok(earlier)
}

/// A lane in which nothing was watched would never fail an idle test.
fn require_activity(run: &RunRecords) -> Result<()> {
    let results = || run.tests().flat_map(|(.., test)| &test.results);
    let unwatched = results().find_map(|result| match &result.measured.activity {
        Some(Activity::Unwatched(why)) => Some(why),
        _ => None,
    });
    match unwatched {
        Some(why) if results().all(|result| did_work(result).is_none()) => {
            bail!("it records which tests work on the device, and none could be watched: {why}")
        }
        _ => Ok(()),
    }
}

fn did_work(result: &ResultRecord) -> Option<bool> {
    result.measured.activity.as_ref()?.did_work()
}

fn set_member(set: &mut TestSet, binary: &BinaryId, name: &str, is_member: bool) {
    if is_member {
        insert(set, binary, name);
    } else if set.get_mut(binary).is_some_and(|names| names.remove(name) && names.is_empty()) {
        set.remove(binary);
    }
}

fn path_of(name: &str, project: &Project) -> PathBuf {
    project.workspace.machines().join(format!("{name}.json"))
}

fn stage(lane: &Lane, path: &Path) -> Result<StagedFile> {
    StagedFile::new(path, &(serde_json::to_string_pretty(lane)? + "\n"))
}
