//! nextest's variables, which differ from test to test.

#[cfg(unix)]
use std::ffi::CStr;
use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::message;

/// `NAME=value` entries, each ending in a zero, as in a C environment.
///
/// They travel twice for every test, so they follow a message's value, and are never encoded.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Variables(Vec<u8>);

/// The entries of a block, each with its zero.
#[cfg(unix)]
pub(crate) fn entries(mut block: &[u8]) -> impl Iterator<Item = &CStr> {
    std::iter::from_fn(move || {
        let entry = CStr::from_bytes_until_nul(block).ok()?;
        block = &block[entry.count_bytes() + 1..];
        Some(entry)
    })
}

impl Variables {
    /// Takes nextest's own entries out of an environment, and adds the others to `rest`.
    #[cfg(unix)]
    pub fn take_from(environment: &[u8], rest: &mut Vec<u8>) -> Self {
        let mut own = Vec::new();
        for entry in entries(environment).map(CStr::to_bytes_with_nul) {
            let is_own = entry.starts_with(b"NEXTEST_") || entry.starts_with(b"__NEXTEST_");
            if is_own { own.extend_from_slice(entry) } else { rest.extend_from_slice(entry) }
        }
        Self(own)
    }

    #[cfg(unix)]
    pub fn entries(&self) -> impl Iterator<Item = &CStr> {
        entries(&self.0)
    }

    /// A message that holds `value` and these variables.
    pub fn with(&self, value: &impl Serialize) -> Vec<u8> {
        message::write(value, &self.0)
    }

    /// Reads what [`with`](Self::with) wrote.
    pub fn read<T: DeserializeOwned>(message: &[u8]) -> io::Result<(T, Self)> {
        message::read(message).map(|(value, rest)| (value, Self(rest.to_vec())))
    }
}
