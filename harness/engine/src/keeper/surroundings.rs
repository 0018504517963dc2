//! What clients must have in common to share workers: their plans, their program, their working
//! directory and their environment. The keeper compares these as bytes, and decodes only new ones.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::planning::PlanStore;
use crate::pool::Surroundings;
use crate::protocol::{Variables, entries};
use crate::sys;

/// A client, as the keeper knows it.
pub(super) struct ClientSetting {
    pub plans: PlanStore,
    pub program: PathBuf,
    pub surroundings: Surroundings,
}

/// This process's setting, and the variables that are its own. No path can hold a zero byte.
pub(super) fn encode(plans: &PlanStore, program: &Path) -> std::io::Result<(Vec<u8>, Variables)> {
    let paths = [&plans.folder, program, &std::env::current_dir()?];
    let mut common = paths.map(|path| path.as_os_str().as_bytes()).join(&0);
    common.push(0);
    let variables = Variables::take_from(&sys::environment(), &mut common);
    Ok((common, variables))
}

pub(super) fn decode(common: &[u8]) -> Option<ClientSetting> {
    let mut fields = entries(common).map(CStr::to_bytes_with_nul);
    let mut path = || Some(PathBuf::from(OsStr::from_bytes(fields.next()?.split_last()?.1)));
    let (plans, program, folder) = (PlanStore { folder: path()? }, path()?, path()?);
    let environment = Variables(Vec::from_iter(fields).concat()).pairs();
    Some(ClientSetting { plans, program, surroundings: Surroundings { folder, environment } })
}
