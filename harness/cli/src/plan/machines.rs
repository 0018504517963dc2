//! The machines that a plan is made for.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use gpugate_capabilities::{Facts, Machine, did_you_mean};
use gpugate_engine::{Workspace, read_machine_file};
use gpugate_rules::Lane;

use super::here::Here;

const HERE: &str = "here";

pub enum PlanMachine {
    Here(Here),
    Saved(Lane),
    /// With the software facts that were assumed of it.
    BuiltIn(Lane, Facts),
}

impl PlanMachine {
    pub fn name(&self) -> &str {
        match self {
            Self::Here(_) => HERE,
            Self::Saved(lane) | Self::BuiltIn(lane, _) => &lane.name,
        }
    }

    pub fn assumed(&self) -> Option<&Facts> {
        match self {
            Self::BuiltIn(_, assumed) => assumed.iter().next().map(|_| assumed),
            _ => None,
        }
    }

    /// The facts as the binary of this index sees them.
    pub fn seen_by(&self, binary: usize) -> &Machine {
        match self {
            Self::Here(here) => &here.machines[binary],
            Self::Saved(lane) | Self::BuiltIn(lane, _) => &lane.machine,
        }
    }
}

/// A machine that the user asked for. Probing this one has to wait until the tests are built.
#[derive(PartialEq)]
pub enum MachineChoice {
    Here,
    Saved(Box<Lane>),
    BuiltIn(Box<Lane>),
}

/// The machines that `words` name and then the `lanes`, without repeats. The default is this one.
pub fn choose(
    words: &[String],
    lanes: Vec<Lane>,
    workspace: &Workspace,
) -> Result<Vec<MachineChoice>> {
    let saved = |lane| MachineChoice::Saved(Box::new(lane));
    let mut named = Vec::new();
    for word in words {
        match word.as_str() {
            HERE => named.push(MachineChoice::Here),
            _ if is_built_in(word, workspace)? => {
                let lanes = find(word, workspace)?.into_iter();
                named.extend(lanes.map(|lane| MachineChoice::BuiltIn(Box::new(lane))));
            }
            _ => named.extend(find(word, workspace)?.into_iter().map(saved)),
        }
    }
    let (mut chosen, mut names) = (Vec::new(), BTreeSet::new());
    for choice in named.into_iter().chain(lanes.into_iter().map(saved)) {
        match &choice {
            _ if chosen.contains(&choice) => {}
            MachineChoice::Saved(lane) | MachineChoice::BuiltIn(lane)
                if !names.insert(lane.name.clone()) =>
            {
                bail!("two different machines are named `{}`: rename one of the files", lane.name)
            }
            _ => chosen.push(choice),
        }
    }
    Ok(if chosen.is_empty() { vec![MachineChoice::Here] } else { chosen })
}

fn is_built_in(word: &str, workspace: &Workspace) -> Result<bool> {
    let files = gpugate_engine::files_in(&workspace.machines(), "json")?;
    let is_lane = files.iter().any(|file| file.file_stem() == Some(word.as_ref()));
    Ok(!is_lane && Machine::builtin_names().any(|name| name == word))
}

/// The machines that one word names. A lane wins over a built-in machine of the same name.
pub fn find(word: &str, workspace: &Workspace) -> Result<Vec<Lane>> {
    let read = |path: &Path| read_machine_file(path, &workspace.root);
    let files = gpugate_engine::files_in(&workspace.machines(), "json")?;
    let mut names = Vec::from_iter(files.iter().filter_map(|file| file.file_stem()?.to_str()));
    let path = Path::new(word);
    if names.contains(&word) {
        Ok(vec![workspace.lane(word)?])
    } else if let Some(machine) = Machine::builtin(word) {
        Ok(vec![Lane::of(word, machine)])
    } else if path.is_dir() {
        let files = gpugate_engine::files_in(path, "json")?;
        ensure!(!files.is_empty(), "there are no machine files (*.json) in {word}");
        Ok(files.iter().map(|file| read(file)).collect::<Result<_, _>>()?)
    } else if path.exists() || path.extension().is_some() || path.components().count() > 1 {
        Ok(vec![read(path)?])
    } else {
        names.extend(Machine::builtin_names().chain([HERE]).map(|name| name as &str));
        names.sort_unstable();
        names.dedup();
        bail!("unknown machine `{word}`: {}", did_you_mean(word, &names))
    }
}
