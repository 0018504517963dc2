//! The folders that a program's own file tells the loader to search. Nix and conda find the driver
//! and the toolkit that way, so a probe that searched without them would see another machine.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use elf::ElfStream;
use elf::abi::{DT_RPATH, DT_RUNPATH};
use elf::endian::AnyEndian;
use serde::{Deserialize, Serialize};

use crate::sys::LIBRARY_PATH;

/// A program's run path.
#[derive(Debug, Clone, Default, Hash, Serialize, Deserialize)]
pub struct RunPath {
    /// `DT_RPATH`, which is searched before `LD_LIBRARY_PATH`.
    first: Vec<PathBuf>,
    /// `DT_RUNPATH`, which is searched after it.
    last: Vec<PathBuf>,
}

impl RunPath {
    /// The folders that any of these programs searches. A file that is not ELF has none.
    pub fn of<'a>(programs: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut all = Self::default();
        for Self { first, last } in programs.into_iter().filter_map(Self::read) {
            for (known, more) in [(&mut all.first, first), (&mut all.last, last)] {
                let new = Vec::from_iter(more.into_iter().filter(|it| !known.contains(it)));
                known.extend(new);
            }
        }
        all
    }

    fn read(program: &Path) -> Option<Self> {
        let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(program).ok()?).ok()?;
        let entries = Vec::from_iter(file.dynamic().ok()??);
        let section = *file.section_header_by_name(".dynstr").ok()??;
        let strings = file.section_data_as_strtab(&section).ok()?;
        let origin = program.canonicalize().ok()?.parent()?.to_string_lossy().into_owned();
        let folders = |tag| {
            let entry = entries.iter().find(|entry| entry.d_tag == tag)?;
            let list = strings.get(entry.d_val() as usize).ok()?;
            let list = list.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
            // The probe may be a program that was built for another C library than this one.
            let is_safe = |folder: &PathBuf| folder.is_dir() && !folder.join("libc.so.6").exists();
            Some(list.split(':').map(PathBuf::from).filter(is_safe).collect())
        };
        Some(match folders(DT_RUNPATH) {
            Some(last) => Self { first: Vec::new(), last },
            None => Self { first: folders(DT_RPATH)?, last: Vec::new() },
        })
    }

    /// Has `command` search these folders too, in the loader's order.
    pub fn apply(&self, command: &mut Command) {
        if self.first.is_empty() && self.last.is_empty() {
            return;
        }
        let own = command.get_envs().find(|(name, _)| *name == LIBRARY_PATH).and_then(|it| it.1);
        let inherited = own.map(Into::into).or(std::env::var_os(LIBRARY_PATH));
        let inherited = inherited.filter(|list| !list.is_empty());
        let inherited = inherited.iter().flat_map(std::env::split_paths);
        let all = self.first.iter().cloned().chain(inherited).chain(self.last.iter().cloned());
        command.env(LIBRARY_PATH, std::env::join_paths(all).expect("none has the separator"));
    }
}
