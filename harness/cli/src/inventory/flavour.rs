//! Tells what harness a test binary has, without starting it: one with a harness of its own may
//! take `--list` for an order to run.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use gpugate_engine::protocol::BINARY_MARKER;
use gpugate_engine::{Context, ForeignKind, Result, RunFolder};
use gpugate_rules::BinaryId;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::binary::is_description;

/// A word of libtest's help, which survives stripping and optimisation.
const LIBTEST: &[u8] = b"RUST_TEST_TIME_DOCTEST";
/// Signs that a harness of its own knows `--list`: the option itself, and libtest-mimic's help on it.
const LISTS: [&[u8]; 2] = [b"--list", b"List all tests and benchmarks"];
const CHUNK: u64 = 1 << 20;
/// None of the signs is longer.
const OVERLAP: usize = 64;

/// What harness a test binary has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flavour {
    Gpugate,
    Libtest,
    /// One of its own, which seems able to list its tests.
    Custom,
    /// One of its own with no sign of that, or none.
    Unknown,
    /// It is no binary, but describes an example or doctests.
    Description,
}

impl Flavour {
    /// Like [`of`](Self::of), but the binary is read once for the whole run, not for each test.
    pub fn shared(program: &Path, run: Option<&RunFolder>) -> Result<Self> {
        let file = program.metadata().context("read", program)?;
        let key = ("harness", program.file_name(), file.len(), file.modified().ok());
        RunFolder::share(run, key, |known| known.map_or_else(|| Self::of(program), Ok))
    }

    pub fn of(program: &Path) -> Result<Self> {
        if is_description(program) {
            return Ok(Self::Description);
        }
        let file = File::open(program).context("read", program)?;
        let (mut flavour, mut bytes) = (Self::Unknown, Vec::new());
        while (&file).take(CHUNK).read_to_end(&mut bytes).context("read", program)? > 0 {
            let holds = |text: &[u8]| memmem::find(&bytes, text).is_some();
            // A libtest binary may have gpugate's `main` in it too, unused.
            if holds(LIBTEST) {
                return Ok(Self::Libtest);
            }
            if flavour != Self::Gpugate && holds(&BINARY_MARKER) {
                flavour = Self::Gpugate;
            } else if flavour == Self::Unknown && LISTS.into_iter().any(holds) {
                flavour = Self::Custom;
            }
            bytes.drain(..bytes.len().saturating_sub(OVERLAP));
        }
        Ok(flavour)
    }

    /// How `gpugate wrap` gates a binary of this flavour and id, if it is safe to ask for its tests.
    pub fn kind(self, id: &BinaryId) -> Option<ForeignKind> {
        match self {
            Self::Libtest => Some(ForeignKind::Libtest),
            Self::Custom => Some(ForeignKind::CustomHarness),
            Self::Unknown if id.0.contains("::example/") => Some(ForeignKind::Program),
            Self::Unknown | Self::Gpugate | Self::Description => None,
        }
    }
}
