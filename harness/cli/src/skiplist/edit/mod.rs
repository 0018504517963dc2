//! Changes lists as text, so that every byte that a change is not about stays as it is.

mod cut;
mod draft;
mod review;

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use cut::Cut;
pub use draft::Draft;
use gpugate_engine::{Context, TextFile, Workspace, digest, lists, runtime_folder};
use gpugate_rules::{Bug, Skiplist};
pub use review::Review;

use crate::output;
use crate::user_file::Staged;

const DEFAULT_LIST: &str = "gpu.toml";

/// One change, which no other change depends on.
pub struct Change {
    pub edit: Edit,
    pub why: String,
}

pub enum Edit {
    /// Adds an entry at the end of a list.
    Append(Arc<str>, Draft),
    /// Takes these patterns, in rising order, out of an entry. With the last goes the entry.
    Remove { entry: usize, patterns: Vec<usize> },
}

/// The workspace's lists, which no other command changes while this lives.
pub struct Lists<'a> {
    pub skiplist: Skiplist,
    workspace: &'a Workspace,
    files: BTreeMap<Arc<str>, ListFile>,
    _lock: File,
}

struct ListFile {
    path: PathBuf,
    text: String,
    /// How many patterns its entries have.
    patterns: usize,
}

impl<'a> Lists<'a> {
    pub fn open(workspace: &'a Workspace) -> Result<Self> {
        let _lock = lock(workspace)?;
        let (mut files, mut all) = (BTreeMap::new(), Vec::new());
        for path in workspace.skiplist_files()? {
            let source = TextFile::read(&path, &workspace.root)?;
            let entries = lists::parse_sound(&source)?;
            let patterns = entries.iter().map(|entry| entry.tests.len()).sum();
            files.insert(source.name, ListFile { path, text: source.text, patterns });
            all.extend(entries);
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
        ensure!(
            (folder.ends_with(parent) || is_same(parent))
                && chosen
                    .file_name()
                    .is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")),
            "--file: {} would not be read: a list is a file NAME.toml in {}",
            chosen.display(),
            folder.display()
        );
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            path.add_extension("toml");
        }
        let name = TextFile::name_of(&path, &self.workspace.root);
        self.files.entry(name.clone()).or_insert(ListFile {
            path,
            text: String::new(),
            patterns: 0,
        });
        Ok(name)
    }

    fn file_of<'e>(&'e self, edit: &'e Edit) -> &'e Arc<str> {
        match edit {
            Edit::Append(file, _) => file,
            Edit::Remove { entry, .. } => &self.skiplist.entries()[*entry].place.file,
        }
    }

    /// Makes the edits, and gives the lists that changed. All are checked and written aside before
    /// the first is replaced.
    fn apply<'e>(&'e self, edits: impl Iterator<Item = &'e Edit>) -> Result<Vec<&'e Arc<str>>> {
        let mut by_file = BTreeMap::<_, Vec<&Edit>>::new();
        edits.for_each(|edit| by_file.entry(self.file_of(edit)).or_default().push(edit));
        let stage = |(name, edits): (&&Arc<str>, &Vec<&Edit>)| {
            let staged = self.edited(name, edits).and_then(|text| self.files[*name].stage(&text));
            staged.with_context(|| format!("cannot edit {name}, so nothing was written"))
        };
        let staged = by_file.iter().map(stage).collect::<Result<Vec<_>>>()?;
        staged.into_iter().try_for_each(Staged::commit)?;
        Ok(by_file.into_keys().collect())
    }

    fn edited(&self, name: &Arc<str>, edits: &[&Edit]) -> Result<String> {
        let file = &self.files[name];
        let (mut cuts, mut drafts, mut expected) = (Vec::new(), Vec::new(), file.patterns);
        for edit in edits {
            match edit {
                Edit::Append(_, draft) => {
                    expected += draft.tests.len();
                    drafts.push(draft.to_string());
                }
                Edit::Remove { entry, patterns } => {
                    expected -= patterns.len();
                    cuts.extend(Cut::of(&self.skiplist.entries()[*entry], patterns, &file.text));
                }
            }
        }
        cuts.sort_by_key(|cut| cut.span().start);
        let text = cut::append(cut::without(&file.text, 0..file.text.len(), &cuts), &drafts);

        const BY_HAND: &str = "this list's layout defeats the edit: write each entry under a \
                               `[[table]]` header of its own, or choose another list with --file";
        let source = TextFile { name: name.clone(), text };
        let entries = lists::parse_sound(&source).context(BY_HAND)?;
        ensure!(entries.iter().map(|entry| entry.tests.len()).sum::<usize>() == expected, BY_HAND);
        Ok(source.text)
    }
}

impl ListFile {
    fn stage(&self, text: &str) -> Result<Staged> {
        let now = if self.path.exists() { fs::read(&self.path)? } else { Vec::new() };
        ensure!(now == self.text.as_bytes(), "it was changed meanwhile: run this again");
        Staged::new(&self.path, text)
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
