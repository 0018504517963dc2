//! Tells what harness a test binary has, without starting it: one with a harness of its own may
//! take `--list` for an order to run.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use gpugate_exec::{Context, Result};
use memchr::memmem;

/// A word of libtest's help, which survives stripping and optimisation.
const LIBTEST: &str = "RUST_TEST_TIME_DOCTEST";
const CHUNK: u64 = 1 << 20;
/// No signature is longer.
const OVERLAP: usize = 64;

/// What harness a test binary has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flavour {
    Gpugate,
    Libtest,
    Custom,
}

impl Flavour {
    pub fn of(program: &Path) -> Result<Self> {
        let file = File::open(program).context("read", program)?;
        let (mut flavour, mut bytes) = (Self::Custom, Vec::new());
        while (&file).take(CHUNK).read_to_end(&mut bytes).context("read", program)? > 0 {
            let holds = |text: &str| memmem::find(&bytes, text.as_bytes()).is_some();
            // A libtest binary may have gpugate's `main` in it too, unused.
            if holds(LIBTEST) {
                return Ok(Self::Libtest);
            }
            if flavour == Self::Custom && holds(gpugate::__private::SIGNATURE) {
                flavour = Self::Gpugate;
            }
            bytes.drain(..bytes.len().saturating_sub(OVERLAP));
        }
        Ok(flavour)
    }
}
