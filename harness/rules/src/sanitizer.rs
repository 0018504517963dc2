//! The tools of NVIDIA's compute-sanitizer.

use std::fmt;
use std::str::FromStr;

use gpugate_capabilities::did_you_mean;

/// A tool of compute-sanitizer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SanitizerTool {
    /// Finds accesses that are out of bounds or misaligned.
    Memcheck,
    /// Finds data races in shared memory.
    Racecheck,
    /// Finds reads of device memory that nothing has written.
    Initcheck,
    /// Finds misused barriers.
    Synccheck,
}

impl SanitizerTool {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::Memcheck, Self::Racecheck, Self::Initcheck, Self::Synccheck];

    /// Its name, as compute-sanitizer's `--tool` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Memcheck => "memcheck",
            Self::Racecheck => "racecheck",
            Self::Initcheck => "initcheck",
            Self::Synccheck => "synccheck",
        }
    }

    /// What a test's `timeout` is multiplied by under it.
    pub fn slowdown(self) -> u32 {
        if self == Self::Racecheck { 100 } else { 20 }
    }
}

impl FromStr for SanitizerTool {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let tool = Self::ALL.into_iter().find(|tool| tool.name().eq_ignore_ascii_case(text));
        tool.ok_or_else(|| did_you_mean(text, &Self::ALL.map(Self::name)))
    }
}

impl fmt::Display for SanitizerTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

gpugate_capabilities::serde_as_text!(SanitizerTool);
