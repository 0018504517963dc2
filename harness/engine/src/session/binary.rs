//! What the engine needs to know of a test binary.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gpugate_rules::Manifest;

use crate::error::Result;
use crate::execution::{CustomFact, Executor, ForeignBinary};
use crate::planning::{Nesting, Suite};
use crate::protocol::Reuse;

/// A test binary, as the engine sees it.
pub trait TestBinary {
    /// Its file.
    fn program(&self) -> &Path;
    /// The folder of its package.
    fn package_folder(&self) -> PathBuf;
    /// Its tests.
    fn manifest(&self) -> Result<Manifest>;
    /// Its `#[gpugate::fact]` functions.
    fn custom_facts(&self) -> Vec<CustomFact> {
        Vec::new()
    }
}

/// Makes the executor that runs bodies in this process.
type InThisProcess = fn(&Suite) -> Arc<dyn Executor>;

/// Which executor runs a binary's bodies.
#[derive(Clone, Copy)]
pub enum Executors<'a> {
    /// Workers of the binary. Under nextest, an unmarked test stays in this process.
    Workers(Reuse, InThisProcess),
    /// This process.
    ThisProcess(InThisProcess, Nesting),
    /// Processes of a binary that knows nothing of gpugate.
    Subprocesses(&'a ForeignBinary),
}

impl TestBinary for ForeignBinary {
    fn program(&self) -> &Path {
        &self.program
    }

    fn package_folder(&self) -> PathBuf {
        self.package_folder.clone()
    }

    fn manifest(&self) -> Result<Manifest> {
        self.read_manifest(|| self.command())
    }
}
