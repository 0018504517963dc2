//! How the processes of a run write values to each other.
//!
//! Tests are mostly debug builds, where JSON costs more than all the rest of a hand-over. This
//! format names no field, so a type that is sent in it must not leave any out.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A message that holds `value`, and then `rest` as it is.
pub(crate) fn write(value: &impl Serialize, rest: &[u8]) -> Vec<u8> {
    let room = Vec::with_capacity(64 + rest.len());
    let mut message = postcard::to_extend(value, room).expect("a message is plain data");
    message.extend_from_slice(rest);
    message
}

/// The value and the rest that [`write()`] was given.
pub(crate) fn read<T: DeserializeOwned>(message: &[u8]) -> io::Result<(T, &[u8])> {
    postcard::take_from_bytes(message).map_err(io::Error::other)
}
