//! There is no keeper without Unix sockets: each test's process starts a worker of its own.

use std::path::Path;
use std::process::ExitCode;

use gpugate_engine::{Error, Result, RunFolder};
use gpugate_rules::Judgement;

use crate::conduct::Asked;

pub(crate) const FLAG: &str = "--gpugate-keeper";
pub(crate) const IS_AVAILABLE: bool = false;

fn refusal() -> Error {
    Error::Input("warm workers need Unix: use GPUGATE_ISOLATION=process".to_owned())
}

pub(crate) fn main() -> ExitCode {
    ExitCode::FAILURE
}

pub(crate) fn summon(_: &RunFolder, _: &Path) -> Result<()> {
    Err(refusal())
}

pub(crate) fn ask(_: &RunFolder, _: (&Path, &Path), _: &str, _: Asked) -> Result<Judgement> {
    Err(refusal())
}
