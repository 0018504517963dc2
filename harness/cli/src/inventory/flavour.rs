//! Tells what harness a test binary has, without starting it: one with a harness of its own may
//! take `--list` for an order to run.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use gpugate_engine::protocol::BINARY_MARKER;
use gpugate_engine::{Context, Result, RunFolder};
use memchr::memmem;
use serde::{Deserialize, Serialize};

/// A word of libtest's help, which survives stripping and optimisation.
const LIBTEST: &[u8] = b"RUST_TEST_TIME_DOCTEST";
const CHUNK: u64 = 1 << 20;
/// Neither of the two signs is longer.
const OVERLAP: usize = 64;

/// What harness a test binary has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flavour {
    Gpugate,
    Libtest,
    Custom,
}

impl Flavour {
    /// Like [`of`](Self::of), but the binary is read once for the whole run, not for each test.
    pub fn shared(program: &Path, run: Option<&RunFolder>) -> Result<Self> {
        let file = program.metadata().context("read", program)?;
        let key = ("harness", program.file_name(), file.len(), file.modified().ok());
        RunFolder::share(run, key, |known| known.map_or_else(|| Self::of(program), Ok))
    }

    pub fn of(program: &Path) -> Result<Self> {
        let file = File::open(program).context("read", program)?;
        let (mut flavour, mut bytes) = (Self::Custom, Vec::new());
        while (&file).take(CHUNK).read_to_end(&mut bytes).context("read", program)? > 0 {
            let holds = |text: &[u8]| memmem::find(&bytes, text).is_some();
            // A libtest binary may have gpugate's `main` in it too, unused.
            if holds(LIBTEST) {
                return Ok(Self::Libtest);
            }
            if flavour == Self::Custom && holds(&BINARY_MARKER) {
                flavour = Self::Gpugate;
            }
            bytes.drain(..bytes.len().saturating_sub(OVERLAP));
        }
        Ok(flavour)
    }
}
