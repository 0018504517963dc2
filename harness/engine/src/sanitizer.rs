//! Runs a process under compute-sanitizer, and reads what the tool finds.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use gpugate_capabilities::probe::find_toolkit_program;
use gpugate_rules::{Failure, Outcome, SanitizerTool};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::run::runtime_folder;

const PROGRAM: &str = "compute-sanitizer";
/// What each line of the log starts with.
const MARGIN: &str = "=========";
/// The log's first line.
const BANNER: &str = "COMPUTE-SANITIZER";
/// The starts of the lines that say nothing of their own: totals, and the program's exit status.
const REMARKS: [&str; 6] = [
    BANNER,
    "ERROR SUMMARY",
    "RACECHECK SUMMARY",
    "Target application returned an error",
    "Error: process didn't terminate successfully",
    "The application may have hit an error",
];

/// compute-sanitizer, with one of its tools.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Sanitizer {
    pub tool: SanitizerTool,
    program: PathBuf,
}

/// The file that the tool writes for one process.
#[derive(Debug)]
pub(crate) struct SanitizerLog {
    path: PathBuf,
    read_so_far: u64,
}

impl Sanitizer {
    pub fn find(tool: SanitizerTool) -> Result<Self> {
        let program = find_toolkit_program(PROGRAM).ok_or_else(|| {
            Error::Input(format!(
                "{PROGRAM} was not found, so {tool} cannot run. It comes with the CUDA toolkit: put \
                 it on the PATH, or set CUDA_PATH"
            ))
        })?;
        Ok(Self { tool, program })
    }

    /// The words to put before a program, and the log that the tool will then write.
    pub fn prefix(&self) -> Result<(Vec<OsString>, SanitizerLog), Outcome> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let folder = runtime_folder().map_err(|error| Outcome::NotRun(error.to_string()))?;
        let path = folder.join(format!("sanitizer-{}-{number}", std::process::id()));
        let options = [
            format!("--tool={}", self.tool),
            // The tool expands what follows a percent sign.
            format!("--log-file={}", path.to_string_lossy().replace('%', "%%")),
            // A call that returns an error is for the test to judge, and gpugate makes some too.
            "--report-api-errors=no".to_owned(),
            "--require-cuda-init=no".to_owned(),
            "--show-backtrace=device".to_owned(),
        ];
        let words = [self.program.clone().into()].into_iter().chain(options.map(OsString::from));
        Ok((words.collect(), SanitizerLog { path, read_so_far: 0 }))
    }
}

impl SanitizerLog {
    /// What the tool has found since the last call, or its refusal to work. A process in which it has
    /// found something must serve no other test, since the tool prints only so many findings.
    pub fn take_finding(&mut self) -> Option<Outcome> {
        let mut bytes = Vec::new();
        let read = File::open(&self.path).and_then(|mut file| {
            file.seek(SeekFrom::Start(self.read_so_far))?;
            file.read_to_end(&mut bytes)
        });
        match read {
            Ok(count) => self.read_so_far += count as u64,
            Err(error) => return Some(Outcome::NotRun(format!("{PROGRAM} kept no log: {error}"))),
        }
        interpret(&String::from_utf8_lossy(&bytes))
    }
}

impl Drop for SanitizerLog {
    fn drop(&mut self) {
        std::fs::remove_file(&self.path).ok();
    }
}

/// Any text that is not known to be harmless counts against the test.
fn interpret(log: &str) -> Option<Outcome> {
    let lines = log.lines().map(|line| line.strip_prefix(MARGIN).unwrap_or(line));
    let is_remark = |line: &&str| REMARKS.iter().any(|start| line.trim_start().starts_with(start));
    let lines = lines.filter(|line| !is_remark(line)).map(|it| it.strip_prefix(' ').unwrap_or(it));
    let text = Vec::from_iter(lines).join("\n").trim().to_owned();
    let first = text.lines().next()?;
    // Racecheck starts its findings as the tool starts its own errors.
    let is_refusal = first.starts_with("Error:") && !first.contains("Race reported")
        || first.contains("Internal Sanitizer Error");
    Some(match is_refusal {
        true => Outcome::NotRun(format!("{PROGRAM} cannot check this test: {text}")),
        false => Outcome::Failed(Failure::Fail, text),
    })
}
