//! The machines that a plan is made for.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use gpugate_capabilities::{Machine, did_you_mean};
use gpugate_engine::{Workspace, read_machine_file};
use gpugate_rules::Lane;

use super::here::Here;
use crate::project::Project;

const HERE: &str = "here";

pub enum Target {
    Here(Here),
    Saved(Lane),
}

impl Target {
    pub fn name(&self) -> &str {
        match self {
            Self::Here(_) => HERE,
            Self::Saved(lane) => &lane.name,
        }
    }

    /// The machine as the binary of this index sees it.
    pub fn machine(&self, binary: usize) -> &Machine {
        match self {
            Self::Here(here) => &here.machines[binary],
            Self::Saved(lane) => &lane.machine,
        }
    }
}

/// The machines that `words` name, each once. `None` stands for this one.
pub fn choose(words: &[String], all_lanes: bool, project: &Project) -> Result<Vec<Option<Lane>>> {
    let mut named = Vec::new();
    for word in words {
        match word.as_str() {
            HERE => named.push(None),
            _ => named.extend(find(word, &project.workspace)?.into_iter().map(Some)),
        }
    }
    if all_lanes {
        named.extend(project.all_lanes()?.into_iter().map(Some));
    }
    let mut chosen = Vec::<Option<Lane>>::new();
    for choice in named {
        if chosen.contains(&choice) {
            continue;
        }
        let twin =
            choice.as_ref().filter(|new| chosen.iter().flatten().any(|old| old.name == new.name));
        if let Some(twin) = twin {
            bail!("two different machines are named `{}`: rename one of the files", twin.name);
        }
        chosen.push(choice);
    }
    Ok(if chosen.is_empty() { vec![None] } else { chosen })
}

/// A lane comes before a built-in machine of its name, since it is what the project really has.
pub fn find(word: &str, workspace: &Workspace) -> Result<Vec<Lane>> {
    let read = |path: &Path| read_machine_file(path, &workspace.root);
    let files = gpugate_engine::files_in(&workspace.machines(), "json")?;
    let mut names = Vec::from_iter(files.iter().filter_map(|file| file.file_stem()?.to_str()));
    let path = Path::new(word);
    if names.contains(&word) {
        Ok(vec![workspace.lane(word)?])
    } else if let Some(machine) = Machine::builtin(word) {
        Ok(vec![Lane { name: word.to_owned(), machine, suite: None }])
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
