//! Tells what harness a test binary has, without starting it: one with a harness of its own may
//! take `--list` for an order to run.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use gpugate_engine::{Context, Result, RunFolder, digest, replace_file};
use memchr::memmem;
use serde::{Deserialize, Serialize};

/// A word of libtest's help, which survives stripping and optimisation.
const LIBTEST: &str = "RUST_TEST_TIME_DOCTEST";
const CHUNK: u64 = 1 << 20;
/// No signature is longer.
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
        let Some(run) = run else { return Self::of(program) };
        let file = program.metadata().context("read", program)?;
        let key = digest((program.file_name(), file.len(), file.modified().ok()));
        let name = format!("flavour-{key:x}");
        let path = run.path.join(&name);
        if !path.exists() {
            let _lock = run.lock(&name)?;
            if !path.exists() {
                let json = serde_json::to_vec(&Self::of(program)?).context("write", &path)?;
                replace_file(&path, &json)?;
            }
        }
        serde_json::from_slice(&std::fs::read(&path).context("read", &path)?).context("read", &path)
    }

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
