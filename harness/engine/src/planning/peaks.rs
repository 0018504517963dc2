//! The device memory that a binary's large tests have taken, kept from run to run.
//!
//! The file has a line of JSON for each change, and the last line for a test counts. It is only a
//! hint: a test that runs out of memory for want of one is run again. So errors are passed over.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use gpugate_rules::BinaryId;
use serde::{Deserialize, Serialize};

use crate::files::{digest, replace_file};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PeakFile(PathBuf);

#[derive(Serialize, Deserialize)]
struct Peak {
    test: String,
    bytes: u64,
}

fn line(test: &str, bytes: u64) -> String {
    let peak = Peak { test: test.to_owned(), bytes };
    serde_json::to_string(&peak).expect("a peak is plain data") + "\n"
}

impl PeakFile {
    /// The file for `binary` on devices of these sizes, since a test may size itself to its device.
    pub fn new(folder: &Path, binary: &BinaryId, device_sizes: &[u64]) -> Self {
        Self(folder.join(format!("peaks/{:016x}", digest((binary, device_sizes)))))
    }

    /// Each test's latest peak.
    pub fn read(&self) -> HashMap<String, u64> {
        let text = fs::read_to_string(&self.0).unwrap_or_default();
        let peaks = text.lines().filter_map(|line| serde_json::from_str::<Peak>(line).ok());
        let peaks: HashMap<_, _> = peaks.map(|peak| (peak.test, peak.bytes)).collect();
        if text.lines().count() > 2 * peaks.len() {
            let latest: String = peaks.iter().map(|(test, bytes)| line(test, *bytes)).collect();
            replace_file(&self.0, latest.as_bytes()).ok();
        }
        peaks
    }

    /// Keeps a test's `peak`, unless it is within a tenth of the one that is `known`.
    pub fn update(&self, test: &str, known: u64, peak: u64) {
        if peak.abs_diff(known) > known / 10 {
            self.0.parent().map(fs::create_dir_all);
            let file = File::options().create(true).append(true).open(&self.0);
            file.and_then(|mut file| file.write_all(line(test, peak).as_bytes())).ok();
        }
    }
}
