//! Applies edits to the workspace's lists, under a lock.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use gpugate_capabilities::Wildcard;
use gpugate_engine::{Context, TextFile, Workspace, digest, lists, runtime_folder};
use gpugate_rules::{Bug, Skiplist};

use super::cut::{self, Cut};
use super::draft::{Draft, quoted};
use crate::output;
use crate::user_file::StagedFile;

const DEFAULT_LIST: &str = "gpu.toml";

/// A proposed edit. It can be accepted or refused whatever happens to the others.
pub struct Change {
    pub edit: Edit,
    pub why: String,
}

pub enum Edit {
    /// Adds an entry at the end of a list.
    Append { file: Arc<str>, draft: Draft },
    /// Adds the `new` patterns to an entry, and removes those that they make needless, which are at
    /// the ascending `old` indices.
    Extend { entry: usize, new: Vec<Wildcard>, old: Vec<usize> },
    /// Removes the patterns at these ascending indices. An entry with no pattern left is removed.
    Remove { entry: usize, patterns: Vec<usize> },
}

/// The workspace's lists. Other `gpugate skiplist` commands wait until this is dropped.
pub struct ListEditor<'a> {
    pub skiplist: Skiplist,
    workspace: &'a Workspace,
    files: BTreeMap<Arc<str>, ListFile>,
    _lock: File,
}

struct ListFile {
    path: PathBuf,
    text: String,
}

impl<'a> ListEditor<'a> {
    pub fn open(workspace: &'a Workspace) -> Result<Self> {
        let _lock = lock(workspace)?;
        let (mut files, mut all) = (BTreeMap::new(), Vec::new());
        for source in lists::read_all(workspace)? {
            let path = workspace.root.join(&*source.name);
            all.extend(lists::parse_sound(&source)?);
            files.insert(source.name, ListFile { path, text: source.text });
        }
        Ok(Self { skiplist: Skiplist::new(all), workspace, files, _lock })
    }

    /// The list for new entries: the `chosen` one, one that has this bug already, the only one,
    /// or the default.
    pub fn destination(&mut self, chosen: Option<&Path>, bug: Option<&Bug>) -> Result<Arc<str>> {
        let holder = self.skiplist.entries().iter().find(|e| bug.is_some() && e.bug() == bug);
        let only = self.files.keys().next().filter(|_| self.files.len() == 1);
        if let (None, Some(name)) = (chosen, holder.map(|entry| &entry.place.file).or(only)) {
            return Ok(name.clone());
        }
        let (folder, chosen) =
            (self.workspace.skiplists(), chosen.unwrap_or(DEFAULT_LIST.as_ref()));
        let mut path = folder.join(chosen.file_name().unwrap_or(".".as_ref()));
        let parent = chosen.parent().unwrap_or(chosen);
        let is_same =
            |a: &Path| a.canonicalize().is_ok_and(|a| folder.canonicalize().ok() == Some(a));
        let is_visible = |name: &OsStr| !name.as_encoded_bytes().starts_with(b".");
        ensure!(
            (folder.ends_with(parent) || is_same(parent))
                && chosen.file_name().is_some_and(is_visible),
            "--file: {} would not be read: a list is a file NAME.toml in {}",
            chosen.display(),
            folder.display()
        );
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            path.add_extension("toml");
        }
        let name = TextFile::name_of(&path, &self.workspace.root);
        self.files.entry(name.clone()).or_insert(ListFile { path, text: String::new() });
        Ok(name)
    }

    fn file_of<'e>(&'e self, edit: &'e Edit) -> &'e Arc<str> {
        match edit {
            Edit::Append { file, .. } => file,
            Edit::Extend { entry, .. } | Edit::Remove { entry, .. } => {
                &self.skiplist.entries()[*entry].place.file
            }
        }
    }

    /// What `edit` changes in the text of an existing entry.
    pub(super) fn cuts(&self, edit: &Edit) -> Vec<Cut> {
        let (entries, text) = (self.skiplist.entries(), self.text_of(self.file_of(edit)));
        match edit {
            Edit::Append { .. } => Vec::new(),
            Edit::Extend { entry, new, old } => {
                let new = Vec::from_iter(new.iter().map(|pattern| quoted(&pattern.to_string())));
                Cut::extending(&entries[*entry], &new, old, text)
            }
            Edit::Remove { entry, patterns } => Cut::of(&entries[*entry], patterns, text),
        }
    }

    pub fn text_of(&self, file: &str) -> &str {
        &self.files[file].text
    }

    /// Makes the edits, and returns the names of the lists that changed. Every new list is checked
    /// and staged before any is replaced.
    pub(super) fn apply<'e>(
        &'e self,
        edits: impl Iterator<Item = &'e Edit>,
    ) -> Result<Vec<&'e Arc<str>>> {
        let mut by_file = BTreeMap::<_, Vec<&Edit>>::new();
        edits.for_each(|edit| by_file.entry(self.file_of(edit)).or_default().push(edit));
        let stage = |(name, edits): (&&Arc<str>, &Vec<&Edit>)| {
            let staged = self.edited(name, edits).and_then(|text| self.files[*name].stage(&text));
            staged.with_context(|| format!("cannot edit {name}, so nothing was written"))
        };
        let staged = by_file.iter().map(stage).collect::<Result<Vec<_>>>()?;
        staged.into_iter().try_for_each(StagedFile::commit)?;
        Ok(by_file.into_keys().collect())
    }

    fn edited(&self, name: &Arc<str>, edits: &[&Edit]) -> Result<String> {
        let file = &self.files[name];
        let entries = self.skiplist.entries().iter().filter(|entry| entry.place.file == *name);
        let mut expected: usize = entries.map(|entry| entry.tests.len()).sum();
        let (mut cuts, mut drafts) = (Vec::new(), Vec::new());
        for edit in edits {
            match edit {
                Edit::Append { draft, .. } => {
                    expected += draft.tests.len();
                    drafts.push(draft.to_string());
                }
                Edit::Extend { new, old, .. } => expected = expected + new.len() - old.len(),
                Edit::Remove { patterns, .. } => expected -= patterns.len(),
            }
            cuts.extend(self.cuts(edit));
        }
        cuts.sort_by_key(|cut| cut.span().start);
        let text = cut::append(cut::without(&file.text, 0..file.text.len(), &cuts), &drafts);

        const BY_HAND: &str = "this list's layout cannot be edited safely: write each entry under \
                               its own `[[table]]` header, or choose another list with --file";
        let source = TextFile { name: name.clone(), text };
        let entries = lists::parse_sound(&source).context(BY_HAND)?;
        ensure!(entries.iter().map(|entry| entry.tests.len()).sum::<usize>() == expected, BY_HAND);
        Ok(source.text)
    }
}

impl ListFile {
    fn stage(&self, text: &str) -> Result<StagedFile> {
        let now = if self.path.exists() { fs::read(&self.path)? } else { Vec::new() };
        ensure!(
            now == self.text.as_bytes(),
            "it changed while this command ran: run the command again"
        );
        StagedFile::new(&self.path, text)
    }
}

/// The lock is kept outside the workspace, where it is never committed or taken for a list.
fn lock(workspace: &Workspace) -> Result<File> {
    let root = Context::context(workspace.root.canonicalize(), "find", &workspace.root)?;
    let path = runtime_folder()?.join(format!("skiplists-{:x}.lock", digest(root)));
    let hold = || {
        let file = File::create(&path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                output::note("waiting for another `gpugate skiplist` command to end");
                file.lock()?;
            }
            other => other?,
        }
        std::io::Result::Ok(file)
    };
    Ok(Context::context(hold(), "lock", &path)?)
}
