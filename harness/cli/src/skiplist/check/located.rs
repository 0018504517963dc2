//! A finding with its line and column.

use gpugate_capabilities::Severity;
use serde::Serialize;

/// Lines and columns start at 1, and columns count characters, as editors do.
#[derive(Serialize)]
pub struct LocatedFinding<'a> {
    pub severity: Severity,
    pub file: &'a str,
    pub line: usize,
    pub column: usize,
    pub end_line: usize,
    pub end_column: usize,
    pub message: &'a str,
    pub hint: Option<&'a str>,
}
