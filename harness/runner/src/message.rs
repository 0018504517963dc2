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

/// The value of a message that must hold nothing else.
pub(crate) fn read_whole<T: DeserializeOwned>(message: &[u8]) -> io::Result<T> {
    match read(message)? {
        (value, []) => Ok(value),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::{read_whole, write};

    #[test]
    fn a_message_is_not_taken_for_a_shorter_one() {
        let message = write(&(1_u8, 2_u8), &[]);
        assert_eq!(read_whole::<(u8, u8)>(&message).unwrap(), (1, 2));
        assert!(read_whole::<u8>(&message).is_err());
        assert!(read_whole::<()>(&message).is_err());
    }
}
