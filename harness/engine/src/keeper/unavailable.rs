//! There is no keeper without Unix sockets: each test's process starts a worker of its own.

use std::path::Path;

use gpugate_rules::Judgement;

use crate::error::{Error, Result};
use crate::planning::PlanStore;
use crate::protocol::Invocation;
use crate::run::RunFolder;

fn refusal() -> Error {
    Error::Input("warm workers need Unix: use GPUGATE_ISOLATION=process".to_owned())
}

pub(crate) fn serve() -> bool {
    false
}

pub(crate) fn connect(_: &RunFolder, _: &Path) -> Result<()> {
    Err(refusal())
}

pub(crate) fn ask(
    _: &RunFolder,
    _: &PlanStore,
    _: &Path,
    _: &str,
    _: Invocation,
) -> Result<Judgement> {
    Err(refusal())
}
