//! nextest's variables, which differ from test to test.

use std::ffi::{CStr, OsString};

/// The entries of a C environment block: `NAME=value`, each ending in a zero.
pub fn entries(mut block: &[u8]) -> impl Iterator<Item = &CStr> {
    std::iter::from_fn(move || {
        let entry = CStr::from_bytes_until_nul(block).ok()?;
        block = &block[entry.count_bytes() + 1..];
        Some(entry)
    })
}

/// One test's own variables, as a C environment block. A worker is told them with each task.
#[derive(Debug, Clone, Default)]
pub(crate) struct Variables(pub Vec<u8>);

impl Variables {
    /// The names and values.
    pub fn pairs(&self) -> Vec<(OsString, OsString)> {
        #[cfg(unix)]
        {
            let text = |bytes: &[u8]| std::os::unix::ffi::OsStringExt::from_vec(bytes.to_vec());
            let pair = |entry: &[u8]| {
                let equals = entry.iter().position(|byte| *byte == b'=')?;
                Some((text(&entry[..equals]), text(&entry[equals + 1..])))
            };
            entries(&self.0).map(CStr::to_bytes).filter_map(pair).collect()
        }
        // Only a keeper passes variables on.
        #[cfg(not(unix))]
        Vec::new()
    }

    /// Takes the values of nextest's variables out of `environment`. The rest, which tests must
    /// have in common to share a worker, is added to `common`.
    #[cfg(unix)]
    pub fn take_from(environment: &[u8], common: &mut Vec<u8>) -> Self {
        let mut own = Vec::new();
        for entry in entries(environment).map(CStr::to_bytes_with_nul) {
            let is_own = entry.starts_with(b"NEXTEST_") || entry.starts_with(b"__NEXTEST_");
            // The names stay, so that a worker only ever replaces a variable that it has.
            match is_own.then(|| entry.iter().position(|byte| *byte == b'=')).flatten() {
                Some(equals) => {
                    own.extend_from_slice(entry);
                    common.extend_from_slice(&entry[..=equals]);
                    common.push(0);
                }
                None => common.extend_from_slice(entry),
            }
        }
        Self(own)
    }
}
