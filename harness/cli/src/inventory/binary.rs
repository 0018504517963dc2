//! A test binary, and the cargo target that it was built from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gpugate_engine::ForeignBinary;
use gpugate_rules::BinaryId;
use nextest_metadata::{RustBinaryId, RustTestBinaryKind};

/// The extension of a file that stands for a test binary. It holds a [`ForeignBinary`], which
/// `gpugate wrap` runs in its place. So nextest can filter, shard and report examples and doctests.
const DESCRIPTION: &str = "gpugate-tests";

/// A cargo target that has tests.
#[derive(Debug, Clone)]
pub struct TestTarget {
    pub package: String,
    /// Cargo's id for its package.
    pub package_id: String,
    pub kind: RustTestBinaryKind,
    pub name: String,
    /// The folder of its package.
    pub folder: PathBuf,
}

impl TestTarget {
    pub fn nextest_id(&self) -> RustBinaryId {
        RustBinaryId::from_parts(&self.package, &self.kind, &self.name)
    }

    pub fn id(&self) -> BinaryId {
        self.nextest_id().as_str().into()
    }

    /// Whether it is built for the compiler's platform, whichever one the rest are for.
    pub fn is_for_host(&self) -> bool {
        self.kind == RustTestBinaryKind::PROC_MACRO
    }

    pub fn is_library(&self) -> bool {
        self.kind == RustTestBinaryKind::LIB || self.is_for_host()
    }
}

/// A target's test binary, or the file that describes its tests.
#[derive(Debug)]
pub struct Binary {
    pub target: TestTarget,
    pub path: PathBuf,
}

impl Binary {
    /// Its file, or the one that it describes.
    pub fn program(&self) -> PathBuf {
        read_description(&self.path).ok().flatten().map_or(self.path.clone(), |it| it.program)
    }

    /// Writes the description of `tests` into `folder`.
    pub(super) fn describing(
        target: TestTarget,
        tests: &ForeignBinary,
        folder: &Path,
    ) -> Result<Self> {
        let name = format!("{}.{}.{}.{DESCRIPTION}", target.package, target.kind, target.name);
        let path = folder.join(name);
        std::fs::write(&path, serde_json::to_vec(tests)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { target, path })
    }
}

pub(super) fn is_description(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == DESCRIPTION)
}

/// What the file stands for, if it is a description.
pub fn read_description(path: &Path) -> Result<Option<ForeignBinary>> {
    let read = || Ok::<_, anyhow::Error>(serde_json::from_slice(&std::fs::read(path)?)?);
    let described = is_description(path).then(read).transpose();
    described.with_context(|| format!("cannot read {}", path.display()))
}
