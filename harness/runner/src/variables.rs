//! nextest's variables, which differ from test to test.

use std::ffi::CStr;
use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// `NAME=value` entries, each ending in a zero, as in a C environment.
///
/// They travel twice for every test, so they go beside a message's JSON and not in it: in a debug
/// build, escaping them would cost more than all the rest of the hand-over.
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
        let mut message = serde_json::to_vec(value).expect("a message is plain data");
        message.push(0);
        message.extend_from_slice(&self.0);
        message
    }

    /// Reads what [`with`](Self::with) wrote.
    pub fn read<T: DeserializeOwned>(message: &[u8]) -> io::Result<(T, Self)> {
        let json = CStr::from_bytes_until_nul(message).map_err(io::Error::other)?.to_bytes();
        Ok((serde_json::from_slice(json)?, Self(message[json.len() + 1..].to_vec())))
    }
}
